#include "runtime/ort.h"

#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>

#include "runtime/shared-library.h"

namespace tokenduct::runtime::ort {
namespace {

Api loaded_api;

const ApiBase* OpenLibrary(const std::filesystem::path& library) {
#ifndef _WIN32
  // The library would otherwise report its use to its makers, starting before any call could turn that off.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
#endif
  return SharedLibrary(library).Function<const ApiBase*()>("OrtGetApiBase")();
}

}  // namespace

void Load(const std::filesystem::path& library) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  if (loaded_api.CreateEnv != nullptr) return;

  const ApiBase* base = OpenLibrary(library);
  const AnyFunction* table = base->GetApi(kApiVersion);
  if (table == nullptr) throw std::runtime_error(std::string("version ") + base->GetVersionString() + " is too old");
#define TOKENDUCT_ORT_FETCH(slot, name, ...) loaded_api.name = reinterpret_cast<decltype(Api::name)>(table[slot]);
  TOKENDUCT_ORT_ENTRIES(TOKENDUCT_ORT_FETCH)
#undef TOKENDUCT_ORT_FETCH
}

const Api& api() { return loaded_api; }

void Check(OrtStatus* status) {
  if (status == nullptr) return;
  Owned<OrtStatus> owner(status);
  throw std::runtime_error(api().GetErrorMessage(status));
}

Owned<OrtValue> View(const void* data, int element_type, const Shape& shape) {
  size_t bytes = 4;
  for (int64_t extent : shape) bytes *= extent;
  auto host = Create<OrtMemoryInfo>(api().CreateCpuMemoryInfo, kDeviceAllocator, kDefaultMemory);
  return Create<OrtValue>(api().CreateTensorWithDataAsOrtValue, host.get(), const_cast<void*>(data), bytes,
                          shape.data(), shape.size(), element_type);
}

Shape ShapeOf(const OrtValue* tensor) {
  auto info = Create<OrtTensorTypeAndShapeInfo>(api().GetTensorTypeAndShape, tensor);
  size_t rank;
  Check(api().GetDimensionsCount(info.get(), &rank));
  Shape shape(rank);
  Check(api().GetDimensions(info.get(), shape.data(), rank));
  return shape;
}

}  // namespace tokenduct::runtime::ort
