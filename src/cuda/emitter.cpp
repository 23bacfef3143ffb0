#include "cuda/emitter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cuda/fold_code.h"
#include "cuda/layout.h"
#include "cuda/memory_code.h"
#include "cuda/online_code.h"
#include "cuda/reduction_code.h"
#include "cuda/size_assumptions.h"
#include "cuda/statement_code.h"
#include "cuda/traffic.h"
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

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Emitter {
 public:
  Emitter(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        dependences_(find_dependences(kernel)),
        layout_(lay_out(kernel, schedule)),
        memory_(out_, kernel.buffers, schedule),
        scans_(out_, kernel, schedule),
        reductions_(out_, kernel, schedule, length(layout_.outer)),
        folds_(out_, memory_, kernel, schedule, layout_),
        code_(out_, memory_, scans_, kernel, dependences_, schedule.approximate),
        online_(out_, code_, kernel) {}

  std::string source() && {
    declare_indices();
    out_.line("wait_for_earlier_kernels();");
    if (kernel_.inner.empty()) {
      write_pointwise();
    } else if (kernel_.parts > 0) {
      write_part();
    } else {
      reductions_.set_up_shared_memory();
      write_sweeps();
    }
    return preamble() + signature() + " {\n" + out_.text() + "}\n";
  }

 private:
  [[nodiscard]] std::string preamble() const {
    std::string text = format("// {}\n#include \"math.cuh\"\n", schedule_);
    if (kernel_.has(Kind::random)) text += "#include \"random.cuh\"\n";
    if (kernel_.has(Kind::scan)) text += "#include \"scan.cuh\"\n";
    if (kernel_.parts == 0 && std::ranges::any_of(kernel_.body, &Statement::accumulates))
      text += "#include \"atomics.cuh\"\n";
    if (schedule_.batched) text += "#include \"batch.cuh\"\n";
    if (!kernel_.inner.empty()) text += "#include \"reduce.cuh\"\n";
    if (schedule_.cluster > 1) text += "#include \"cluster.cuh\"\n";
    if (has_online_sums_) text += "#include \"online.cuh\"\n";
    if (schedule_.packed) text += "#include \"packing.cuh\"\n";
    if (schedule_.peeled) text += "#include \"shifting.cuh\"\n";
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
    const std::string cluster = schedule_.cluster > 1 ? format(" __cluster_dims__({}, 1, 1)", schedule_.cluster) : "";
    // Without a second bound, even one of 1, the assembler saves registers by delaying loads, and fewer are in flight.
    return format("extern \"C\" __global__ void __launch_bounds__({}, {}){}\nferrite_kernel({})", schedule_.threads,
                  schedule_.resident, cluster, parameters);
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

  /// The block takes the rows of its part a few at a time.
  void write_part() {
    reductions_.set_up_shared_memory();
    folds_.start();
    open_loop(false);
    if (schedule_.prefetched) prefetch_next_rows();
    write_sweeps();
    out_.close();
    folds_.finish();
  }

  void prefetch_next_rows() {
    std::vector<int> loads = sequence(0, length(kernel_.body));
    std::erase_if(loads, [&](int at) {
      return kernel_.body[at].kind != Kind::load || !dependences_[at].uses.empty() || !differs_between_rows(at);
    });
    const std::vector<Point> outer = in_next_step(layout_.outer);
    const std::vector<Point> elements = in_next_step(layout_.samples);
    code_.set_points(outer, elements, "true");
    code_.prefetch(loads);
  }

  void write_sweeps() {
    std::vector<Sweep> sweeps = plan_sweeps(kernel_, dependences_);
    reductions_.start();
    if (schedule_.staged) stage_outputs();
    is_leader_ = out_.is_nonnegative(-layout_.rank);
    if (!schedule_.looped && !schedule_.packed) compute_each_element_once(sweeps);
    for (int number = 0; number < length(sweeps); ++number) {
      const auto& [before, each_element] = sweeps[number];
      scans_.start(each_element);
      if (schedule_.looped) {
        write_step(before, {});
        write_looped_sweep(sweeps, number);
      } else if (schedule_.packed) {
        write_step(number == 0 ? joined(before, early_loads()) : before, held_elements());
        write_packed(each_element);
      } else {
        write_step(joined(before, each_element), held_elements());
      }
      finish_reductions(each_element);
    }
    memory_.flush(layout_.staged_count, schedule_.threads);
  }

  void stage_outputs() {
    const Expr count = product(kernel_.inner);
    const int64_t longest =
        count.is_constant() ? count.constant() : int64_t{schedule_.across} * schedule_.units * schedule_.width;
    const int64_t capacity = longest * schedule_.down() * schedule_.rows;
    for (int buffer : find_dense_outputs(kernel_)) memory_.stage(buffer, layout_.staged_start, capacity);
  }

  [[nodiscard]] std::vector<Point> held_elements() const { return joined(layout_.elements, layout_.leftovers); }

  [[nodiscard]] bool differs_between_rows(int at) const {
    return (dependences_[at].axes & ((uint64_t{1} << kernel_.outer.size()) - 1)) != 0;
  }

  /// The loads from memory that need no reduction, and the per-element statements that they use.
  [[nodiscard]] std::vector<int> early_loads() const {
    std::set<int> early;
    for (int at = length(kernel_.body) - 1; at >= 0; --at) {
      const Dependence& own = dependences_[at];
      const bool is_wanted = schedule_.packed
                                 ? own.axes == varying_axes(kernel_)
                                 : differs_between_rows(at) || schedule_.units * schedule_.width <= kFewElements;
      if (kernel_.body[at].kind == Kind::load && own.per_element && own.depth == 0 && is_wanted) early.insert(at);
      if (!early.contains(at)) continue;
      for (int used : own.uses) {
        if (dependences_[used].per_element) early.insert(used);
      }
    }
    return {early.begin(), early.end()};
  }

  /// Leaves each statement in the first sweep that needs it, and moves loads from memory to the very first.
  void compute_each_element_once(std::vector<Sweep>& sweeps) const {
    const std::vector<int> early = early_loads();
    std::set<int> done(early.begin(), early.end());
    for (Sweep& sweep : sweeps) std::erase_if(sweep.each_element, [&](int at) { return !done.insert(at).second; });
    sweeps[0].each_element = joined(sweeps[0].each_element, early);
  }

  void write_step(std::vector<int> statements, std::span<const Point> elements) {
    std::vector<int> folds = statements;
    std::erase_if(folds, [&](int at) { return !kernel_.is_fold(kernel_.body[at]); });
    std::erase_if(statements, [&](int at) { return contains(folds, at); });
    code_.set_points(layout_.outer, elements, is_leader_);
    code_.write(statements);
    for (int at : folds) folds_.add(at, code_.operands_of(at));
    for (int at : reductions_in(statements)) {
      for (int owner = 0; owner < length(layout_.outer); ++owner) {
        reductions_.add(at, owner, code_.combine_elements(at, owner));
      }
    }
  }

  /// One vector at a time, which bounds the registers for weights and results, and skips what a short row lacks.
  void write_packed(const std::vector<int>& statements) {
    if (statements.empty()) return;
    for (int first = 0; first < length(layout_.elements); first += schedule_.width) {
      const std::span vector = std::span(layout_.elements).subspan(first, schedule_.width);
      out_.open(format("if ({})", out_.is_nonnegative(vector[0].guards.back().slack)));
      write_step(statements, vector);
      out_.close();
    }
    if (!layout_.leftovers.empty()) write_step(statements, layout_.leftovers);
    memory_.rename_loaded();
  }

  void open_loop(bool backwards) {
    const std::string steps = out_.index(layout_.steps);
    out_.line("#pragma unroll 1");
    out_.open(format(backwards ? "for (idx step = {}; step-- > 0;)" : "for (idx step = 0; step < {}; ++step)", steps));
    out_.name_index(Layout::kStep, "step");
  }

  void write_looped_sweep(const std::vector<Sweep>& sweeps, int number) {
    const std::vector<int>& statements = sweeps[number].each_element;
    if (online_.is_open()) {
      online_.finish(reductions_);
      has_online_sums_ = true;
      return;
    }
    if (statements.empty()) return;
    if (schedule_.kind == Schedule::Kind::rows)
      online_.start(find_online_sums(kernel_, dependences_, sweeps, number + 1));
    const auto write_points = [&](std::span<const Point> elements) {
      write_step(statements, elements);
      online_.take(elements);
    };
    // Every other loop runs backwards, and so starts with what is still in the caches.
    open_loop(loops_++ % 2 == 1 && !kernel_.is_ordered());
    write_points(layout_.elements);
    out_.close();
    if (!layout_.leftovers.empty()) write_points(layout_.leftovers);
  }

  [[nodiscard]] std::vector<int> reductions_in(std::vector<int> statements) const {
    std::erase_if(statements, [&](int at) { return kernel_.body[at].kind != Kind::reduce; });
    return statements;
  }

  void finish_reductions(const std::vector<int>& statements) {
    const std::vector<int> reductions = reductions_in(statements);
    reductions_.finish(reductions);
    for (int at : reductions) code_.set_results(at, reductions_.results(at));
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<Dependence> dependences_;
  Layout layout_;
  Writer out_;
  MemoryCode memory_;
  ScanCode scans_;
  ReductionCode reductions_;
  FoldCode folds_;
  StatementCode code_;
  OnlineCode online_;
  std::string is_leader_;
  int loops_ = 0;
  bool has_online_sums_ = false;
};

}  // namespace

std::string emit_source(const Kernel& kernel, const Schedule& schedule) {
  return Emitter(with_scaled_sizes(kernel, schedule.size_factors), schedule).source();
}

}  // namespace ferrite::cuda
