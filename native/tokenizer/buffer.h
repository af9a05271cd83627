#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace tokenduct::tokenizer {

// Kernels load and store whole blocks, so they may touch this many elements past the end of their data.
inline constexpr size_t kPadding = 128;

// A growing array for hot loops: they reserve room once, write through a pointer, and then say where they stopped.
// kPadding elements past any reserved room are always addressable.
template <typename T>
class Buffer {
 public:
  T* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::span<const T> span() const { return {data(), size_}; }

  // Returns the end of the contents, with room for `count` more elements.
  T* Reserve(size_t count) {
    if (size_ + count + kPadding > capacity_) [[unlikely]] {
      Grow(std::max(size_ + count + kPadding, 2 * capacity_));
    }
    return data() + size_;
  }

  void EndAt(const T* end) { size_ = static_cast<size_t>(end - data()); }
  void Clear() { size_ = 0; }
  void Push(T element) { Append({&element, 1}); }
  void Append(std::span<const T> elements) { EndAt(std::ranges::copy(elements, Reserve(elements.size())).out); }

  // Clears, and gives back the memory that one huge input would otherwise pin for good.
  void Trim() {
    constexpr size_t kKeptBytes = 1 << 20;
    if (capacity_ * sizeof(T) > kKeptBytes) *this = {};
    Clear();
  }

 private:
  void Grow(size_t capacity) {
    std::unique_ptr<T[]> grown(new T[capacity]);
    std::copy_n(data(), size_, grown.get());
    data_ = std::move(grown);
    capacity_ = capacity;
  }

  std::unique_ptr<T[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Valid UTF-8 that lies within a Buffer, so that kPadding bytes after it can be read.
using PaddedText = std::string_view;

inline PaddedText TextOf(const Buffer<char>& buffer) { return {buffer.data(), buffer.size()}; }

inline uint8_t ByteAt(const char* at) { return static_cast<uint8_t>(*at); }

inline void Prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

inline uint64_t LoadWord(const char* at) {
  uint64_t word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

}  // namespace tokenduct::tokenizer
