#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

namespace tokenduct::tokenizer {

// Zeroed pages that take no memory until they are touched, and that go back to the system when freed.
class TableMemory {
 public:
  explicit TableMemory(size_t size);
  TableMemory(const TableMemory&) = delete;
  TableMemory& operator=(const TableMemory&) = delete;
  ~TableMemory();

  // Hands out the next `count` elements. The caller has asked for enough, and takes the most aligned type first.
  template <typename T>
  std::span<T> Take(size_t count) {
    static_assert(std::is_trivial_v<T>);
    const std::span<T> taken(static_cast<T*>(next_), count);
    next_ = taken.data() + count;
    return taken;
  }

 private:
  size_t block_size_;
  void* block_;
  void* next_;
};

}  // namespace tokenduct::tokenizer
