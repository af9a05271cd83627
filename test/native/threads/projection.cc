#include "projection-twins.h"
#include "threads/threads.h"

namespace tokenduct::test {

void CheckProjectionsOnThreads() {
  for (const bool portable_only : {false, true}) {
    CheckProjections(runtime::ChooseKernels(portable_only), [](size_t count, auto work) {
      OnThreads([&](size_t thread) {
        for (size_t index = thread; index < count; index += kThreads) work(index);
      });
    });
  }
}

}  // namespace tokenduct::test
