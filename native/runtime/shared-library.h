#pragma once

#include <filesystem>

namespace tokenduct::runtime {

// A library that stays loaded for the life of the process. A bare name is looked for where the system keeps them.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::filesystem::path& file);

  template <typename Signature>
  Signature* Function(const char* name) const {
    return reinterpret_cast<Signature*>(Find(name));
  }

 private:
  void* Find(const char* name) const;

  void* handle_;
};

}  // namespace tokenduct::runtime
