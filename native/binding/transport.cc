// The function that src/transport/listen.ts declares.
#include "binding/napi.h"
#include "transport/unsent_limit.h"

namespace tokenduct::binding {
namespace {

napi_value LimitUnsentBytes(const Call& call) {
  transport::LimitUnsentBytes(static_cast<uint16_t>(call.Uint32(call[0])), static_cast<int>(call.Uint32(call[1])));
  return nullptr;
}

const Part kTransport([](napi_env env, napi_value exports) {
  ExportFunctions(env, exports, {Function<LimitUnsentBytes, 2>("limitUnsentBytes")});
});

}  // namespace
}  // namespace tokenduct::binding
