#pragma once

#include "runtime/float-kernels.h"
#include "runtime/product-kernels.h"

namespace tokenduct::runtime {

struct Kernels {
  const FloatKernels& floats;
  const ProductKernels& products;
};

inline Kernels ChooseKernels(bool portable_only) {
  if (!portable_only && Avx512Products() != nullptr) return {*Avx2Floats(), *Avx512Products()};
  if (!portable_only && Avx2Floats() != nullptr) return {*Avx2Floats(), *Avx2Products()};
  if (!portable_only && NeonProducts() != nullptr) return {kPortableFloats, *NeonProducts()};
  return {kPortableFloats, kPortableProducts};
}

}  // namespace tokenduct::runtime
