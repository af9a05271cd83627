#include "tokenizer/table-memory.h"

#include <cstdlib>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace tokenduct::tokenizer {
namespace {

constexpr size_t kHugePage = 2 << 20;

#if defined(__linux__)

void* Allocate(size_t size) {
  void* const block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return block == MAP_FAILED ? nullptr : block;
}

void Release(void* block, size_t size) { munmap(block, size); }

// Look-ups land all over a table, which small pages would turn into misses of the TLB. A refusal costs only speed.
void AskForHugePages(void* start, size_t size) { madvise(start, size, MADV_HUGEPAGE); }

#else

void* Allocate(size_t size) { return std::calloc(1, size); }
void Release(void* block, size_t) { std::free(block); }
void AskForHugePages(void*, size_t) {}

#endif

}  // namespace

TableMemory::TableMemory(size_t size)
    : block_size_(size + 2 * kHugePage), block_(Allocate(block_size_)), next_(block_) {
  if (!block_) throw std::bad_alloc();
  size_t room = block_size_;
  std::align(kHugePage, size, next_, room);
  if (size >= kHugePage / 8) AskForHugePages(next_, (size + kHugePage - 1) / kHugePage * kHugePage);
}

TableMemory::~TableMemory() { Release(block_, block_size_); }

}  // namespace tokenduct::tokenizer
