#include "reference/trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "kernel/text.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite::reference {
namespace {

constexpr std::byte kMark{0xA5};

uint64_t scramble(uint64_t word) {
  for (int round = 0; round < 2; ++round) word = (word ^ (word >> 31U)) * 0x9E3779B97F4A7C15U;
  return word ^ (word >> 29U);
}

Value ordinary_value(DType dtype, int buffer, int64_t offset) {
  const uint64_t bits = scramble((static_cast<uint64_t>(offset) * 64) + buffer + 1);
  if (is_float(dtype)) return make_real((static_cast<double>(bits >> 11U) * 0x1p-51) - 2, dtype);
  return make_integer(static_cast<int64_t>(bits % 200) - (is_unsigned(dtype) ? 0 : 100), dtype);
}

Value special_value(DType dtype, int buffer, int64_t offset) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // 1 + 2^-8 and 1 + 3 * 2^-11 are ties in bf16 and f16, and 65520 is the first to overflow f16.
  static constexpr std::array<double, kSpecialCount> kReals{
      0.0,   -0.0,   1,    -1,         0.5,        -0.5,
      1.5,   2.5,    -3,   kInfinity,  -kInfinity, std::numeric_limits<double>::quiet_NaN(),
      1e-40, -1e-45, 3e38, -3e38,      1e-5,       0.3,
      -0.9,  9.25,   88.5, -100,       255.75,     65520,
      3e9,   -1e12,  1e19, 1 + 0x1p-8, 1 + 0x3p-11};
  static constexpr std::array<int64_t, kSpecialCount - 2> kIntegers{0,
                                                                    1,
                                                                    -1,
                                                                    2,
                                                                    -2,
                                                                    3,
                                                                    7,
                                                                    -7,
                                                                    10,
                                                                    100,
                                                                    127,
                                                                    128,
                                                                    -128,
                                                                    255,
                                                                    256,
                                                                    257,
                                                                    2049,
                                                                    32767,
                                                                    -32768,
                                                                    65535,
                                                                    65536,
                                                                    16777217,
                                                                    2147483647,
                                                                    -2147483648,
                                                                    4294967296,
                                                                    9007199254740993,
                                                                    -1234567890123456789};
  int64_t choice = offset;
  if (buffer > 0) choice = buffer == 1 ? offset / kSpecialCount : static_cast<int64_t>(scramble(offset + buffer) / 2);
  choice %= kSpecialCount;
  if (is_float(dtype)) return make_real(kReals.at(choice), dtype);
  if (choice < length(kIntegers)) return make_integer(kIntegers.at(choice), dtype);
  return make_integer(choice == length(kIntegers) ? lowest_integer(dtype) : highest_integer(dtype), dtype);
}

Contents contents_of(const Case& each, const Kernel& kernel) {
  return [buffers = kernel.buffers, fill = each.fill, limit = each.index_limit](int buffer, int64_t offset) {
    constexpr int64_t kPrime = 1000003;
    const DType dtype = buffers[buffer].dtype;
    if (limit > 0 && dtype == DType::i64) return Value{.integer = ((offset * kPrime) + buffer + 3) % limit};
    return fill == Fill::special ? special_value(dtype, buffer, offset) : ordinary_value(dtype, buffer, offset);
  };
}

/// Integers fill both halves of their word, and are multiples of 4 as Philox offsets are.
Value argument_value(DType dtype, int slot) {
  if (is_float(dtype)) return make_real(0.3 + slot, dtype);
  return {.integer = static_cast<int64_t>(scramble(slot + 1) >> 3U) * 4};
}

}  // namespace

Trial::Memory Trial::allocate(size_t bytes, size_t alignment) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (((bytes + alignment) / page) + 2) * page;
  const size_t mapped = usable + (2 * page);
  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(start != MAP_FAILED, "cannot map {} bytes", mapped);
  Memory memory{.mapping = {start, [mapped](void* address) { munmap(address, mapped); }}};
  memory.guarded = std::span(static_cast<std::byte*>(start), mapped).subspan(page, usable);
  check(mprotect(memory.guarded.data(), usable, PROT_READ | PROT_WRITE) == 0, "cannot unprotect {} bytes", usable);
  memory.data = memory.guarded.subspan((usable - bytes) / alignment * alignment, bytes);
  return memory;
}

Trial::Trial(const Case& each, std::vector<int64_t> sizes, int alignment)
    : kernel_(parse_kernel(each.text)), sizes_(std::move(sizes)), contents_(contents_of(each, kernel_)) {
  const std::vector<Value> scalars = mapped(sequence(0, length(kernel_.arguments)),
                                            [&](int slot) { return argument_value(kernel_.arguments[slot], slot); });
  expected_ = interpret(kernel_, sizes_, scalars, contents_);
  for (int slot = 0; slot < length(kernel_.buffers); ++slot) {
    buffers_.push_back(allocate(expected_.buffers[slot].size() * byte_size(kernel_.buffers[slot].dtype), alignment));
    arguments_.push_back(reinterpret_cast<int64_t>(buffers_.back().data.data()));
  }
  arguments_.insert(arguments_.end(), sizes_.begin(), sizes_.end());
  for (int slot = 0; slot < length(scalars); ++slot) {
    write_value(reinterpret_cast<std::byte*>(&arguments_.emplace_back()), scalars[slot], kernel_.arguments[slot]);
  }
  reset();
}

int64_t Trial::evaluate(const Expr& over_sizes) const {
  return ferrite::evaluate(over_sizes, [&](const Atom& symbol) { return sizes_.at(symbol.id); });
}

bool Trial::is_served_by(const KernelVariant& variant) const {
  return std::ranges::all_of(variant.conditions, [&](const Expr& condition) { return evaluate(condition) >= 0; }) &&
         std::ranges::all_of(std::span(arguments_).first(buffers_.size()),
                             [&](int64_t address) { return address % variant.alignment == 0; });
}

const KernelVariant& Trial::choose(const std::vector<KernelVariant>& variants) const {
  const auto found = std::ranges::find_if(variants, [&](const KernelVariant& each) { return is_served_by(each); });
  check(found != variants.end(), "none of {} variants serves the sizes [{}]", variants.size(), join(sizes_));
  return *found;
}

void Trial::reset() {
  for (int slot = 0; slot < length(buffers_); ++slot) {
    const DType dtype = kernel_.buffers[slot].dtype;
    std::ranges::fill(buffers_[slot].guarded, kMark);
    for (int64_t at = 0; at < std::ssize(expected_.buffers[slot]); ++at) {
      write_value(&buffers_[slot].data[at * byte_size(dtype)], contents_(slot, at), dtype);
    }
  }
}

std::string Trial::mismatch() const {
  const auto is_marked = [](const std::byte* begin, const std::byte* end) {
    return std::all_of(begin, end, [](std::byte each) { return each == kMark; });
  };
  for (int slot = 0; slot < length(buffers_); ++slot) {
    const auto& [mapping, guarded, data] = buffers_[slot];
    if (!is_marked(guarded.data(), data.data()) ||
        !is_marked(std::to_address(data.end()), std::to_address(guarded.end()))) {
      return format("with sizes [{}], memory next to b{} was overwritten", join(sizes_), slot);
    }
    const auto [dtype, is_written] = kernel_.buffers[slot];
    if (is_written && expected_.index_error) continue;
    for (size_t at = 0; at < expected_.buffers[slot].size(); ++at) {
      const Value actual = read_value(&data[at * byte_size(dtype)], dtype);
      const Value& expected = expected_.buffers[slot][at];
      if (agrees(actual, expected, dtype)) continue;
      return format("with sizes [{}], b{}[{}] is {}, not {}", join(sizes_), slot, at, describe(actual, dtype),
                    describe(expected, dtype));
    }
  }
  return "";
}

}  // namespace ferrite::reference
