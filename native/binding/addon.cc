#include "binding/napi.h"

NAPI_MODULE_INIT() {
  using tokenduct::binding::Part;
  try {
    for (const Part* part = Part::first; part != nullptr; part = part->next) part->add_exports(env, exports);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return exports;
}
