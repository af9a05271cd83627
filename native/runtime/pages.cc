#include "runtime/pages.h"

#include <stdexcept>
#include <string>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

namespace tokenduct::runtime {

Pages::Pages(size_t bytes) {
#ifdef _WIN32
  void* memory = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
#else
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) memory = nullptr;
#endif
  if (memory == nullptr) throw std::runtime_error("there is no memory for " + std::to_string(bytes) + " more bytes");
  memory_ = {memory, Unmap{bytes}};
}

void Pages::Unmap::operator()(void* memory) const {
#ifdef _WIN32
  VirtualFree(memory, 0, MEM_RELEASE);
#else
  munmap(memory, bytes);
#endif
}

}  // namespace tokenduct::runtime
