// src/engines/onnx/sampler.ts declares the same calls.
#include "runtime/sampler.h"

#include "binding/fields.h"
#include "runtime/kernels.h"

namespace tokenduct::binding {
namespace {

runtime::Draw ReadDraw(const Fields& draw) {
  return {
      .temperature = draw.Double("temperature"),
      .top_k = draw.Size("topK"),
      .top_p = draw.Double("topP"),
      .seed = draw.call.BigUint64(draw["seed"]),
      .index = draw.Size("index"),
      .banned = draw.call.Array<const uint32_t>(draw["banned"]),
  };
}

napi_value NewSampler(const Call& call) {
  return call.Wrap(std::make_unique<runtime::Sampler>(runtime::ChooseKernels(call.Bool(call[0])).floats));
}

napi_value Sample(const Call& call) {
  return call.NewNumber(call.Self<runtime::Sampler>().Sample(call.Array<float>(call[0]), ReadDraw({call, call[1]})));
}

const Part part([](napi_env env, napi_value exports) {
  ExportClass<NewSampler, 1>(env, exports, "Sampler", {Function<Sample, 2>("sample")});
});

}  // namespace
}  // namespace tokenduct::binding
