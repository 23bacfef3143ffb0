#include "cuda/emitter.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "cuda/layout.h"
#include "cuda/memory_code.h"
#include "cuda/scalar_code.h"
#include "cuda/size_assumptions.h"
#include "cuda/statement_code.h"
#include "cuda/writer.h"
#include "kernel/dependence.h"
#include "program/launch_table.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

using Kind = Statement::Kind;

/// With at most this many elements in a thread, even weights are loaded before the first reduction.
constexpr int kFewElements = 8;

std::string identity_code(const Statement& reduction) {
  return literal_code(identity_of(reduction.op, reduction.dtype), reduction.dtype);
}

std::string combine_code(const Statement& reduction, const std::string& a, const std::string& b) {
  return operation_code(reduction.op, reduction.dtype, std::array{a, b});
}

/// The thread's part of reduction `at`: an array with one item for each outer point.
std::string accumulator(int at) { return format("r{}", at); }

class Emitter {
 public:
  Emitter(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        dependences_(find_dependences(kernel)),
        layout_(lay_out(kernel, schedule)),
        memory_(out_, kernel.buffers, schedule.aligned),
        scans_(out_, kernel, schedule),
        code_(out_, memory_, scans_, kernel, dependences_, schedule.approximate) {}

  std::string source() && {
    declare_indices();
    out_.line("wait_for_earlier_kernels();");
    if (kernel_.inner.empty()) {
      write_pointwise();
    } else {
      write_sweeps();
    }
    return preamble() + signature() + " {\n" + out_.text() + "}\n";
  }

 private:
  [[nodiscard]] std::string preamble() const {
    std::string text = format("// {}\n#include \"math.cuh\"\n", schedule_);
    if (kernel_.has(Kind::random)) text += "#include \"random.cuh\"\n";
    if (kernel_.has(Kind::scan)) text += "#include \"scan.cuh\"\n";
    if (std::ranges::any_of(kernel_.body, &Statement::accumulates)) text += "#include \"atomics.cuh\"\n";
    if (schedule_.batched) text += "#include \"batch.cuh\"\n";
    if (!kernel_.inner.empty()) text += "#include \"reduce.cuh\"\n";
    if (schedule_.staged) text += "#include \"staging.cuh\"\n";
    return text + format("\nusing idx = u{0};\nusing sidx = i{0};\n\n", schedule_.long_index ? 64 : 32);
  }

  /// The type and name of each word of a launch.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> words() const {
    std::vector<std::pair<std::string, std::string>> all;
    for (int slot = 0; slot < length(kernel_.buffers); ++slot) {
      const Buffer& buffer = kernel_.buffers[slot];
      all.emplace_back(format("{}{}*", buffer.is_written ? "" : "const ", buffer.dtype), format("b{}", slot));
    }
    for (int slot = 0; slot < kernel_.size_count; ++slot) all.emplace_back("i64", format("size{}", slot));
    for (int slot = 0; slot < length(kernel_.arguments); ++slot) {
      all.emplace_back(to_string(kernel_.arguments[slot]), format("a{}", slot));
    }
    return all;
  }

  [[nodiscard]] std::string signature() const {
    const std::string parameters =
        schedule_.batched ? format("const __grid_constant__ LaunchTable<{}> table", kLaunchTableWords)
                          : join(words(), ", ", [](const auto& word) { return word.first + " " + word.second; });
    // Without a second bound, even one of 1, the assembler saves registers by delaying loads, and fewer are in flight.
    return format("extern \"C\" __global__ void __launch_bounds__({}, {})\nferrite_kernel({})", schedule_.threads,
                  schedule_.resident, parameters);
  }

  void read_launch_table() {
    out_.line(format("const u32 entry = find_entry<{}>(table);", words().size() + 1));
    int position = 0;
    for (const auto& [type, name] : words()) {
      out_.line(format("{0} const {1} = from_word<{0}>(table.at[entry + {2}]);", type, name, ++position));
    }
  }

  void declare_index(int id, const std::string& name, const std::string& value) {
    out_.line(format("const idx {} = {};", name, value));
    out_.name_index(id, name);
  }

  void declare_indices() {
    if (schedule_.batched) read_launch_table();
    for (int slot = 0; slot < kernel_.size_count; ++slot) {
      const int factor = schedule_.size_factors[slot];
      out_.line(format(factor == 1 ? "const idx s{0} = size{0};" : "const idx s{0} = size{0} / {1};", slot, factor));
    }
    declare_index(Layout::kBlock, "block", schedule_.batched ? "blockIdx.x - u32(table.at[entry])" : "blockIdx.x");
    declare_index(Layout::kThread, "thread", "threadIdx.x");
    for (int k = 0; k < length(layout_.variables); ++k) {
      declare_index(Layout::kFirstVariable + k, layout_.variables[k].name, out_.index(layout_.variables[k].value));
    }
  }

  void write_pointwise() {
    const std::vector<int> body = sequence(0, length(kernel_.body));
    code_.set_points(layout_.outer, {}, "true");
    code_.write(body);
    if (layout_.leftovers.empty()) return;
    out_.open("if (block == 0)");
    code_.set_points(layout_.leftovers, {}, "true");
    code_.write(body);
    out_.close();
  }

  void write_sweeps() {
    std::vector<Sweep> sweeps = plan_sweeps(kernel_, dependences_);
    declare_reductions();
    if (schedule_.staged) {
      const int64_t capacity = threads_down() * product(kernel_.inner).constant();
      for (int buffer : find_dense_outputs(kernel_)) memory_.stage(buffer, layout_.staged_start, capacity);
    }
    is_leader_ = out_.is_nonnegative(-layout_.rank);
    std::vector<Point> held = layout_.elements;
    held.insert(held.end(), layout_.leftovers.begin(), layout_.leftovers.end());
    if (!schedule_.looped) compute_each_element_once(sweeps);
    for (int number = 0; number < length(sweeps); ++number) {
      const auto& [before, each_element] = sweeps[number];
      scans_.start(each_element);
      if (schedule_.looped) {
        write_step(before, {});
        // Every other sweep runs backwards, and so starts with what is still in the caches.
        if (!each_element.empty()) write_loop(each_element, number % 2 == 1 && !kernel_.is_ordered());
      } else {
        std::vector<int> statements = before;
        statements.insert(statements.end(), each_element.begin(), each_element.end());
        write_step(statements, held);
      }
      finish_reductions(reductions_in(each_element));
    }
    memory_.flush(layout_.staged_count, schedule_.threads);
  }

  /// Leaves each statement in the first sweep that needs it, and moves loads from memory to the very first.
  void compute_each_element_once(std::vector<Sweep>& sweeps) const {
    std::set<int> done;
    const uint64_t outer_axes = (uint64_t{1} << kernel_.outer.size()) - 1;
    for (int at = 0; at < length(kernel_.body); ++at) {
      const Dependence& own = dependences_[at];
      const bool misses_caches = (own.axes & outer_axes) != 0 || length(layout_.elements) <= kFewElements;
      if (kernel_.body[at].kind == Kind::load && own.per_element && own.depth == 0 && misses_caches) done.insert(at);
    }
    for (int at = length(kernel_.body) - 1; at >= 0; --at) {
      if (!done.contains(at)) continue;
      for (int used : dependences_[at].uses) {
        if (dependences_[used].per_element) done.insert(used);
      }
    }
    const std::vector<int> early(done.begin(), done.end());
    for (Sweep& sweep : sweeps) std::erase_if(sweep.each_element, [&](int at) { return !done.insert(at).second; });
    sweeps[0].each_element.insert(sweeps[0].each_element.end(), early.begin(), early.end());
  }

  [[nodiscard]] std::vector<int> reductions_in(std::vector<int> statements) const {
    std::erase_if(statements, [&](int at) { return kernel_.body[at].kind != Kind::reduce; });
    return statements;
  }

  [[nodiscard]] int threads_down() const { return schedule_.threads / schedule_.across; }

  void declare_reductions() {
    const bool is_rows = schedule_.kind == Schedule::Kind::rows;
    int widest = 1;
    for (int at : reductions_in(sequence(0, length(kernel_.body)))) {
      const Statement& reduction = kernel_.body[at];
      const std::vector<std::string> identities(layout_.outer.size(), identity_code(reduction));
      out_.line(format("{} {}[] = {{{}}};", reduction.dtype, accumulator(at), join(identities)));
      if (is_rows && schedule_.across > kWarpSize) {
        out_.line(format("__shared__ {} slots{}[{}];", reduction.dtype, at, schedule_.threads / kWarpSize));
      }
      widest = std::max(widest, byte_size(reduction.dtype));
    }
    if (is_rows || threads_down() == 1) return;
    out_.line(format("__shared__ ColumnScratch<u{}, {}, {}, {}> scratch;", 8 * widest, schedule_.width,
                     schedule_.across, threads_down()));
  }

  void write_step(const std::vector<int>& statements, std::span<const Point> elements) {
    code_.set_points(layout_.outer, elements, is_leader_);
    code_.write(statements);
    for (int at : reductions_in(statements)) {
      for (int owner = 0; owner < length(layout_.outer); ++owner) {
        const std::string total = format("{}[{}]", accumulator(at), owner);
        const std::string part = code_.combine_elements(at, owner);
        out_.line(format("{} = {};", total, combine_code(kernel_.body[at], total, part)));
      }
    }
  }

  void write_loop(const std::vector<int>& statements, bool backwards) {
    const std::string steps = out_.index(layout_.steps);
    out_.line("#pragma unroll 1");
    out_.open(format(backwards ? "for (idx step = {}; step-- > 0;)" : "for (idx step = 0; step < {}; ++step)", steps));
    out_.name_index(Layout::kStep, "step");
    write_step(statements, layout_.elements);
    out_.close();
    if (!layout_.leftovers.empty()) write_step(statements, layout_.leftovers);
  }

  /// Combines the parts of the threads that share an outer point.
  void finish_reductions(const std::vector<int>& reductions) {
    if (reductions.empty()) return;
    if (schedule_.kind == Schedule::Kind::columns) {
      if (threads_down() > 1) write_each(reductions, "reduce_columns(scratch, {0}, {1});");
    } else if (schedule_.across > kWarpSize) {
      write_each(reductions, "publish_warp(slots{2}, {0}[0], {1});");
      out_.line("__syncthreads();");
      write_each(reductions, "{0}[0] = reduce_warps<{4} / 32>(slots{2}, {3}, {1});");
    } else if (schedule_.across > 1) {
      write_each(reductions, "{0}[0] = reduce_lanes<{4}>({0}[0], {1});");
    }
    for (int at : reductions) {
      code_.set_results(at, mapped(sequence(0, length(layout_.outer)),
                                   [&](int owner) { return format("{}[{}]", accumulator(at), owner); }));
    }
  }

  /// In `pattern`, {0} is the accumulator, {1} the combiner, {2} the statement's number, {3} its identity and {4} the
  /// threads across.
  void write_each(const std::vector<int>& reductions, std::string_view pattern) {
    for (int at : reductions) {
      const Statement& reduction = kernel_.body[at];
      out_.line(format(pattern, accumulator(at), combiner_code(reduction.op, reduction.dtype), at,
                       identity_code(reduction), schedule_.across));
    }
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<Dependence> dependences_;
  Layout layout_;
  Writer out_;
  MemoryCode memory_;
  ScanCode scans_;
  StatementCode code_;
  std::string is_leader_;
};

}  // namespace

std::string emit_source(const Kernel& kernel, const Schedule& schedule) {
  return Emitter(with_scaled_sizes(kernel, schedule.size_factors), schedule).source();
}

}  // namespace ferrite::cuda
