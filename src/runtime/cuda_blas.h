#pragma once
#include <cstdint>

#include "program/program.h"
#include "runtime/host.h"

namespace ferrite {

/// How cuBLASLt is to compute one kind of matrix product. It keeps no memory, so products may overlap in a graph.
class BlasPlan {
 public:
  BlasPlan() = default;
  BlasPlan(const BlasPlan&) = delete;
  BlasPlan(BlasPlan&&) = delete;
  BlasPlan& operator=(const BlasPlan&) = delete;
  BlasPlan& operator=(BlasPlan&&) = delete;
  virtual ~BlasPlan() = default;

  [[nodiscard]] virtual int64_t workspace_bytes() const = 0;
  /// False if the library refuses after all, and has done nothing.
  virtual bool launch(const instruction::Matmul& product, const Registers& registers, void* workspace,
                      void* stream) = 0;
};

/// Null for a product that the library cannot take as it lies. The plan is good until this thread asks again.
BlasPlan* find_blas_plan(const instruction::Matmul& product, const Registers& registers, const BlasSettings& settings);

}  // namespace ferrite
