#pragma once

#include <cstddef>
#include <memory>

namespace tokenduct::runtime {

// Zeroed memory straight from the system. A page costs nothing until it is written, and all go back on destruction.
class Pages {
 public:
  Pages() = default;
  explicit Pages(size_t bytes);

  template <typename T>
  T* As() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Unmap> memory_{nullptr, Unmap{0}};
};

}  // namespace tokenduct::runtime
