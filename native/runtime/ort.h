// Loads ONNX Runtime, and turns its statuses into exceptions and its handles into owners.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "runtime/ort-abi.h"

namespace tokenduct::runtime::ort {

// The first call that succeeds decides the library for the process, and it is never unloaded.
void Load(const std::filesystem::path& library);

// Valid once Load has returned.
const Api& api();

void Check(OrtStatus* status);

struct Release {
  void operator()(OrtAllocator* handle) const { api().ReleaseAllocator(handle); }
  void operator()(OrtCUDAProviderOptionsV2* handle) const { api().ReleaseCUDAProviderOptions(handle); }
  void operator()(OrtCustomOpDomain* handle) const { api().ReleaseCustomOpDomain(handle); }
  void operator()(OrtEnv* handle) const { api().ReleaseEnv(handle); }
  void operator()(OrtIoBinding* handle) const { api().ReleaseIoBinding(handle); }
  void operator()(OrtMemoryInfo* handle) const { api().ReleaseMemoryInfo(handle); }
  void operator()(OrtSession* handle) const { api().ReleaseSession(handle); }
  void operator()(OrtSessionOptions* handle) const { api().ReleaseSessionOptions(handle); }
  void operator()(OrtStatus* handle) const { api().ReleaseStatus(handle); }
  void operator()(OrtTensorTypeAndShapeInfo* handle) const { api().ReleaseTensorTypeAndShapeInfo(handle); }
  void operator()(OrtValue* handle) const { api().ReleaseValue(handle); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

// Calls an entry whose last parameter receives a new handle.
template <typename T, typename Entry, typename... Arguments>
Owned<T> Create(Entry entry, Arguments... arguments) {
  T* handle = nullptr;
  Check(entry(arguments..., &handle));
  return Owned<T>(handle);
}

using Shape = std::vector<int64_t>;

template <typename... Extents>
Shape ShapeFrom(Extents... extents) {
  return {static_cast<int64_t>(extents)...};
}

// A tensor of 32-bit elements over the caller's memory, which must outlive it.
Owned<OrtValue> View(const void* data, int element_type, const Shape& shape);

Shape ShapeOf(const OrtValue* tensor);

template <typename T>
T* DataOf(const OrtValue* tensor) {
  void* data;
  Check(api().GetTensorMutableData(const_cast<OrtValue*>(tensor), &data));
  return static_cast<T*>(data);
}

}  // namespace tokenduct::runtime::ort
