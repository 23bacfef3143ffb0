#include "runtime/cuda_blas.h"

#include <array>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/cuda_driver.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

// From cublasLt.h.
enum DataType : uint8_t { kF32 = 0, kF64 = 1, kF16 = 2, kBf16 = 14 };
enum ComputeType : uint8_t { kComputeF32 = 68, kComputeF64 = 70, kComputeTf32 = 77 };
enum OperationAttribute : uint8_t { kTransposeA = 3, kTransposeB = 4, kEpilogue = 7, kBiasPointer = 8 };
enum LayoutAttribute : uint8_t { kBatchCount = 5, kBatchStride = 6 };
enum PreferenceAttribute : uint8_t { kMostWorkspace = 1, kReductionSchemes = 3, kAlignmentOfA = 5, kAlignmentOfD = 8 };
constexpr uint32_t kBiasEpilogue = 4;
constexpr uint32_t kReductionInComputeType = 2;
struct Heuristic {
  std::array<uint64_t, 8> algorithm;
  int64_t workspace_bytes;
  std::array<int, 6> unused;
};

/// What NVIDIA recommends for Hopper. Most plans take none.
constexpr int64_t kMostWorkspaceBytes = int64_t{32} << 20;
/// Better alignment is not asked about, so that a result does not depend on where the allocator put an operand.
constexpr int64_t kMostAlignment = 16;
constexpr int64_t kLargestBatch = 65535;
constexpr size_t kMostPlans = 4096;

using SplitSums = BlasSettings::SplitSums;

/// A matrix as the library sees it. Its order is column-major, so it computes the product's transpose.
struct Operand {
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  int64_t batch_stride;
  bool is_transposed;

  auto operator<=>(const Operand&) const = default;
};

struct Problem {
  int device;
  DType dtype;
  bool allows_tf32;
  SplitSums split_sums;
  int64_t batch;
  int64_t alignment;
  Operand left;
  Operand right;
  Operand result;
  std::optional<Operand> addend;
  bool has_bias = false;

  auto operator<=>(const Problem&) const = default;
};

std::optional<Operand> as_operand(const TensorSpec& spec, const Registers& registers) {
  const int rank = length(spec.sizes);
  if (rank < 2) return std::nullopt;
  const int64_t rows = registers(spec.sizes[rank - 2]);
  const int64_t columns = registers(spec.sizes[rank - 1]);
  const int64_t down = registers(spec.strides[rank - 2]);
  const int64_t across = registers(spec.strides[rank - 1]);
  const int64_t batch_stride = rank == 3 ? registers(spec.strides[0]) : 0;
  if (rows == 0 || columns == 0) return std::nullopt;
  const auto lines_of = [&](int64_t size, int64_t step, int64_t count, int64_t pitch, bool is_transposed) {
    const bool fits = (size == 1 || step == 1) && (count == 1 || pitch >= size);
    return fits ? std::optional(Operand{size, count, count == 1 ? size : pitch, batch_stride, is_transposed})
                : std::nullopt;
  };
  const std::optional<Operand> by_rows = lines_of(columns, across, rows, down, false);
  return by_rows ? by_rows : lines_of(rows, down, columns, across, true);
}

bool is_one_dense_row(const TensorSpec& spec, const Registers& registers, int64_t columns) {
  if (spec.sizes.empty() || (spec.sizes.size() == 2 && registers(spec.sizes[0]) != 1)) return false;
  return registers(spec.sizes.back()) == columns && registers(spec.strides.back()) == 1;
}

std::optional<Problem> describe(const instruction::Matmul& product, const Registers& registers,
                                const BlasSettings& settings) {
  const TensorSpec& spec = product.result.spec;
  const std::optional<Operand> left = as_operand(product.left.spec, registers);
  const std::optional<Operand> right = as_operand(product.right.spec, registers);
  const std::optional<Operand> result = as_operand(spec, registers);
  const int64_t batch = spec.sizes.size() == 3 ? registers(spec.sizes[0]) : 1;
  if (!left || !right || !result || result->is_transposed || batch == 0 || batch > kLargestBatch) return std::nullopt;

  int64_t address_bits = kMostAlignment;
  for (const instruction::Matmul::Matrix* matrix : product.matrices()) {
    if (matrix != nullptr) address_bits |= registers(matrix->address);
  }
  const SplitSums of_half = spec.dtype == DType::f16 ? settings.of_f16 : settings.of_bf16;
  Problem problem{spec.device.index,
                  spec.dtype,
                  settings.allows_tf32,
                  is_half(spec.dtype) ? of_half : SplitSums::any,
                  batch,
                  address_bits & -address_bits,
                  *left,
                  *right,
                  *result};
  if (!product.addend) return problem;
  problem.has_bias = is_one_dense_row(product.addend->spec, registers, result->rows);
  if (problem.has_bias) return problem;
  const std::optional<Operand> addend = as_operand(product.addend->spec, registers);
  if (!addend || addend->is_transposed || addend->rows != result->rows || addend->columns != result->columns)
    return std::nullopt;
  problem.addend = addend;
  return problem;
}

/// cuBLASLt for one device.
class Library {
 public:
  using Object = std::unique_ptr<void, int (*)(void*)>;

  Library(int major_version, int device)
      : library_(format("libcublasLt.so.{}", major_version), "It comes with PyTorch's CUDA wheels."),
        context_(CudaDriver::get().primary_context(device)),
        set_attribute_(library_.function<SetAttribute>("cublasLtMatmulDescSetAttribute")),
        multiply_(library_.function<Multiply>("cublasLtMatmul")) {
    const CudaDriver::ContextScope scope(CudaDriver::get(), context_);
    call("cublasLtCreate", &handle_);
  }

  static const Library& of(int major_version, int device) {
    static std::mutex mutex;
    static std::map<int, Library> libraries;
    const std::scoped_lock lock(mutex);
    return libraries.try_emplace(device, major_version, device).first->second;
  }

  template <class... Arguments>
  int attempt(const std::string& name, Arguments... arguments) const {
    return library_.function<int(Arguments...)>(name.c_str())(arguments...);
  }

  template <class... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    const int status = attempt(name, arguments...);
    check(status == 0, "cuBLASLt error {} in {}", status, name);
  }

  template <class... Arguments>
  [[nodiscard]] Object create(const std::string& kind, Arguments... arguments) const {
    void* object = nullptr;
    call(kind + "Create", &object, arguments...);
    return {object, library_.function<int(void*)>((kind + "Destroy").c_str())};
  }

  template <class T>
  void set(const std::string& kind, const Object& object, int attribute, T value) const {
    call(kind + "SetAttribute", object.get(), attribute, static_cast<const void*>(&value), sizeof value);
  }

 private:
  friend class Plan;
  using SetAttribute = int(void*, int, const void*, size_t);
  using Multiply = int(void* handle, void* operation, const void* alpha, int64_t a, void* layout_a, int64_t b,
                       void* layout_b, const void* beta, int64_t c, void* layout_c, int64_t d, void* layout_d,
                       const void* algorithm, void* workspace, int64_t workspace_bytes, void* stream);

  SharedLibrary library_;
  void* context_;
  void* handle_ = nullptr;
  SetAttribute* set_attribute_;
  Multiply* multiply_;
};

constexpr const char* kOperation = "cublasLtMatmulDesc";
constexpr const char* kLayout = "cublasLtMatrixLayout";
constexpr const char* kPreference = "cublasLtMatmulPreference";

class Plan final : public BlasPlan {
 public:
  Plan(const Library& library, const Problem& problem)
      : library_(&library),
        problem_(problem),
        operation_(library.create(kOperation, compute_type(), int{problem.dtype == DType::f64 ? kF64 : kF32})),
        a_(layout(problem.right)),
        b_(layout(problem.left)),
        c_(layout(problem.addend.value_or(problem.result))),
        d_(layout(problem.result)) {
    library.set(kOperation, operation_, kTransposeA, int32_t{problem.right.is_transposed});
    library.set(kOperation, operation_, kTransposeB, int32_t{problem.left.is_transposed});
    if (problem.has_bias) library.set(kOperation, operation_, kEpilogue, kBiasEpilogue);
  }

  /// Whether the library has an algorithm. It looks at a bias's address too.
  bool choose_algorithm(const instruction::Matmul& product, const Registers& registers) {
    const Library::Object preference = library_->create(kPreference);
    library_->set(kPreference, preference, kMostWorkspace, kMostWorkspaceBytes);
    if (problem_.split_sums != SplitSums::any) {
      library_->set(kPreference, preference, kReductionSchemes,
                    problem_.split_sums == SplitSums::none ? 0 : kReductionInComputeType);
    }
    for (int attribute = kAlignmentOfA; attribute <= kAlignmentOfD; ++attribute)
      library_->set(kPreference, preference, attribute, static_cast<uint32_t>(problem_.alignment));
    if (product.addend) set_bias(registers(product.addend->address));
    int found = 0;
    const CudaDriver::ContextScope scope(CudaDriver::get(), library_->context_);
    const int status = library_->attempt("cublasLtMatmulAlgoGetHeuristic", library_->handle_, operation_.get(),
                                         a_.get(), b_.get(), c_.get(), d_.get(), preference.get(), 1, &chosen_, &found);
    return status == 0 && found == 1;
  }

  [[nodiscard]] int64_t workspace_bytes() const override { return chosen_.workspace_bytes; }

  bool launch(const instruction::Matmul& product, const Registers& registers, void* workspace, void* stream) override {
    const int64_t result = registers(product.result.address);
    const int64_t addend = product.addend ? registers(product.addend->address) : result;
    set_bias(addend);
    const CudaDriver::ContextScope scope(CudaDriver::get(), library_->context_);
    return library_->multiply_(library_->handle_, operation_.get(), factor(true), registers(product.right.address),
                               a_.get(), registers(product.left.address), b_.get(), factor(problem_.addend.has_value()),
                               problem_.addend ? addend : result, c_.get(), result, d_.get(), &chosen_.algorithm,
                               workspace, chosen_.workspace_bytes, stream) == 0;
  }

 private:
  [[nodiscard]] int compute_type() const {
    if (problem_.dtype == DType::f64) return kComputeF64;
    return problem_.dtype == DType::f32 && problem_.allows_tf32 ? kComputeTf32 : kComputeF32;
  }

  [[nodiscard]] Library::Object layout(const Operand& operand) const {
    static const std::map<DType, int> kTypes{
        {DType::f16, kF16}, {DType::bf16, kBf16}, {DType::f32, kF32}, {DType::f64, kF64}};
    Library::Object made =
        library_->create(kLayout, kTypes.at(problem_.dtype), operand.rows, operand.columns, operand.pitch);
    if (problem_.batch == 1) return made;
    library_->set(kLayout, made, kBatchCount, static_cast<int32_t>(problem_.batch));
    library_->set(kLayout, made, kBatchStride, operand.batch_stride);
    return made;
  }

  void set_bias(int64_t address) {
    if (problem_.has_bias) library_->set_attribute_(operation_.get(), kBiasPointer, &address, sizeof address);
  }

  [[nodiscard]] const void* factor(bool is_one) const {
    static constexpr std::array<float, 2> kSingle{0, 1};
    static constexpr std::array<double, 2> kDouble{0, 1};
    const size_t which = is_one ? 1 : 0;
    return problem_.dtype == DType::f64 ? static_cast<const void*>(&kDouble.at(which)) : &kSingle.at(which);
  }

  const Library* library_;
  Problem problem_;
  Library::Object operation_;
  Library::Object a_;
  Library::Object b_;
  Library::Object c_;
  Library::Object d_;
  Heuristic chosen_{};
};

}  // namespace

BlasPlan* find_blas_plan(const instruction::Matmul& product, const Registers& registers, const BlasSettings& settings) {
  const std::optional<Problem> problem = describe(product, registers, settings);
  if (!problem) return nullptr;
  // Each thread has its own, since a launch writes the bias's address into its plan.
  thread_local std::map<Problem, std::unique_ptr<Plan>> plans;
  if (const auto found = plans.find(*problem); found != plans.end()) return found->second.get();
  if (plans.size() == kMostPlans) plans.clear();
  const CudaDriver::RelaxedCapture relaxed(CudaDriver::get());
  auto plan = std::make_unique<Plan>(Library::of(settings.major_version, problem->device), *problem);
  if (!plan->choose_algorithm(product, registers)) plan.reset();
  return plans.emplace(*problem, std::move(plan)).first->second.get();
}

}  // namespace ferrite
