#include "tokenizer/kernels/kernel.h"

#include <stdexcept>
#include <string>

namespace tokenduct::tokenizer {

const Kernel& ChooseKernel(std::string_view name) {
  std::string available;
  for (const Kernel* kernel : {Avx2Kernel(), NeonKernel(), &ScalarKernel()}) {
    if (kernel == nullptr) continue;
    if (name.empty() || name == kernel->name) return *kernel;
    available.append(available.empty() ? "" : ", ").append(kernel->name);
  }
  throw std::invalid_argument(std::string("this CPU has no kernel \"").append(name) + "\"; it has " + available);
}

}  // namespace tokenduct::tokenizer
