#include "cuda/memory_code.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "cuda/scalar_code.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

constexpr int kWordBytes = 4;

int count_words(int bytes) { return std::max(1, bytes / kWordBytes); }

/// The element at `byte` of `words`.
std::string extract(const std::string& words, int byte, DType dtype) {
  const std::string word = format("{}.at[{}]", words, byte / kWordBytes);
  if (byte_size(dtype) == 8) {
    const std::string bits = format("u64({}.at[{}]) << 32 | {}", words, (byte / kWordBytes) + 1, word);
    return format(dtype == DType::f64 ? "__longlong_as_double({})" : "{}", bits);
  }
  if (dtype == DType::f32) return format("__uint_as_float({})", word);
  const std::string shifted = byte % kWordBytes == 0 ? word : format("{} >> {}", word, 8 * (byte % kWordBytes));
  return dtype == DType::boolean ? format("u8({}) != 0", shifted) : shifted;
}

/// Puts `value` at `byte` of `words`, which are filled in order.
void insert(std::vector<std::string>& words, int byte, const std::string& value, DType dtype) {
  if (byte_size(dtype) == 8) {
    const std::string bits = format(dtype == DType::f64 ? "u64(__double_as_longlong({}))" : "u64({})", value);
    words.push_back(format("u32({})", bits));
    words.push_back(format("u32({} >> 32)", bits));
    return;
  }
  std::string bits = format(dtype == DType::f32 ? "__float_as_uint({})" : "u32({})", value);
  if (!is_float(dtype) && !is_unsigned(dtype)) bits = format("u32(u{}({}))", 8 * byte_size(dtype), value);
  if (byte % kWordBytes == 0) {
    words.push_back(bits);
  } else {
    words.back() += format(" | {} << {}", bits, 8 * (byte % kWordBytes));
  }
}

}  // namespace

std::vector<MemoryCode::Run> MemoryCode::find_runs(std::span<Access> accesses, bool may_shift) const {
  // Accesses that differ only by a constant, in order of first appearance.
  using Family = std::map<int64_t, std::vector<Access*>>;
  std::vector<Family> families;
  std::map<std::tuple<int, Expr, std::string>, size_t> places;
  for (Access& access : accesses) {
    const int64_t displacement = access.offset.constant();
    const auto [place, is_new] =
        places.try_emplace({access.buffer, access.offset - displacement, access.condition}, families.size());
    if (is_new) families.emplace_back();
    families[place->second][displacement].push_back(&access);
  }

  std::vector<Run> runs;
  for (Family& family : families) {
    for (auto next = family.begin(); next != family.end();) {
      const Access& first = *next->second.front();
      const int64_t longest = schedule_.aligned ? kVectorBytes / byte_size(buffers_[first.buffer].dtype) : 1;
      const auto has = [&](int64_t count) {
        return std::distance(next, family.lower_bound(next->first + count)) == count;
      };
      int64_t count = std::gcd(known_factor(first.offset), longest);
      while (!has(count)) count /= 2;
      Run& run = runs.emplace_back();
      // Two loads of half a vector each are no dearer than two whole ones.
      run.is_aligned = !may_shift || 2 * count >= longest || !has(longest);
      if (!run.is_aligned) count = longest;
      for (; count > 0; --count, ++next) run.elements.push_back(std::move(next->second));
    }
  }
  return runs;
}

std::string MemoryCode::address(int buffer, const Expr& offset) {
  // The constant is added to the pointer, where it becomes the instruction's displacement.
  const int64_t displacement = offset.constant();
  std::string text = format("b{}", buffer);
  if (!offset.is_constant()) text += format(" + sidx({})", out_.index(offset - displacement));
  return displacement == 0 ? text : format("{} + {}", text, displacement);
}

std::string MemoryCode::load_words(const Run& run, int bytes) {
  const Access& first = run.first();
  const std::string type = format("Words<{}>", count_words(bytes));
  const std::string words = out_.value(type, format("load{}{}({}, {})", bytes, run.is_aligned ? "" : "_shifted",
                                                    address(first.buffer, first.offset), first.condition));
  const bool is_new = generations_.try_emplace(words, generation_).first->second == generation_;
  return is_new ? words : out_.value(type, format("disguised({}, {})", words, generation_));
}

void MemoryCode::load(std::span<Access> accesses) {
  for (const Run& run : find_runs(accesses, schedule_.peeled)) {
    const DType dtype = buffers_[run.first().buffer].dtype;
    const std::string words = load_words(run, length(run.elements) * byte_size(dtype));
    for (int k = 0; k < length(run.elements); ++k) {
      const std::string value = format("{}({})", dtype, extract(words, k * byte_size(dtype), dtype));
      for (Access* access : run.elements[k]) access->value = value;
    }
  }
}

void MemoryCode::store(std::span<Access> accesses) {
  for (const Run& run : find_runs(accesses, false)) {
    const int buffer = run.first().buffer;
    if (const auto start = staged_starts_.find(buffer); start != staged_starts_.end()) {
      const std::string first = out_.index(run.first().offset - start->second);
      out_.open(format("if ({})", run.first().condition));
      for (int k = 0; k < length(run.elements); ++k) {
        out_.line(format("staged{}[{} + {}] = {};", buffer, first, k, run.elements[k].back()->value));
      }
      out_.close();
      continue;
    }
    const DType dtype = buffers_[buffer].dtype;
    std::vector<std::string> words;
    for (int k = 0; k < length(run.elements); ++k) {
      insert(words, k * byte_size(dtype), run.elements[k].back()->value, dtype);
    }
    out_.line(format("store{}({}, {}, {});", length(run.elements) * byte_size(dtype),
                     address(run.first().buffer, run.first().offset), run.first().condition, join(words)));
  }
}

void MemoryCode::prefetch(std::span<Access> accesses) {
  for (const Run& run : find_runs(accesses, false)) {
    out_.line(format("prefetch({}, {});", address(run.first().buffer, run.first().offset), run.first().condition));
  }
}

void MemoryCode::accumulate(ScalarOp op, const Access& access) {
  const DType dtype = buffers_[access.buffer].dtype;
  const std::string operands = format("{}, {}", address(access.buffer, access.offset), access.value);
  out_.line(op == ScalarOp::add
                ? format("if ({}) add_atomically({});", access.condition, operands)
                : format("if ({}) combine_atomically({}, {});", access.condition, operands, combiner_code(op, dtype)));
}

void MemoryCode::stage(int buffer, const Expr& start, int64_t capacity) {
  out_.line(format("__shared__ __align__(16) {} staged{}[{}];", buffers_[buffer].dtype, buffer, capacity));
  staged_starts_.emplace(buffer, start);
}

void MemoryCode::flush(const Expr& count, int threads) {
  if (!staged_starts_.empty()) out_.line("__syncthreads();");
  for (const auto& [buffer, start] : staged_starts_) {
    out_.line(format("copy_out<{}>({}, staged{}, {});", threads, address(buffer, start), buffer, out_.index(count)));
  }
}

}  // namespace ferrite::cuda
