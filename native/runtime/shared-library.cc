#include "runtime/shared-library.h"

#include <stdexcept>
#include <string>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace tokenduct::runtime {

SharedLibrary::SharedLibrary(const std::filesystem::path& file) {
#ifdef _WIN32
  handle_ = LoadLibraryExW(file.c_str(), nullptr,
                           file.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (handle_ == nullptr) throw std::runtime_error("Windows error " + std::to_string(GetLastError()));
#else
  handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
#endif
}

void* SharedLibrary::Find(const char* name) const {
#ifdef _WIN32
  void* address = reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
#else
  void* address = dlsym(handle_, name);
#endif
  if (address == nullptr) throw std::runtime_error(std::string("the library has no ") + name);
  return address;
}

}  // namespace tokenduct::runtime
