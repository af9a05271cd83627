#pragma once

#include "runtime/float-kernels.h"
#include "runtime/ort.h"

namespace tokenduct::runtime {

// Offers PagedAttention to a session as the CPU operator `tokenduct.PagedAttention`. Its inputs, outputs and
// attributes are those of `com.microsoft.PagedAttention`, which has kernels only for GPUs.
// It must outlive the session.
class AttentionOperator {
 public:
  explicit AttentionOperator(const FloatKernels& kernels);
  AttentionOperator(const AttentionOperator&) = delete;
  AttentionOperator& operator=(const AttentionOperator&) = delete;

  void AddTo(OrtSessionOptions* options) const;

  // The runtime hands the table's address back to its callbacks, which find the kernels beside it.
  struct Definition {
    ort::OperatorTable table;
    const FloatKernels* kernels;
  };

 private:
  const Definition definition_;
  const ort::Owned<OrtCustomOpDomain> domain_;
};

}  // namespace tokenduct::runtime
