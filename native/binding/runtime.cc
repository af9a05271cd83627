// The onnx engine's native half. src/engines/onnx/runtime.ts declares the same calls.
#include <optional>

#include "binding/napi.h"
#include "runtime/decoder.h"
#include "runtime/sampler.h"

namespace tokenduct::binding {
namespace {

using runtime::ChooseKernels;

// Reads the fields of one JavaScript object.
struct Fields {
  const Call& call;
  napi_value object;

  napi_value operator[](const char* name) const { return call.Field(object, name); }
  size_t Size(const char* name) const { return call.Uint32((*this)[name]); }
  double Double(const char* name) const { return call.Double((*this)[name]); }
  bool Bool(const char* name) const { return call.Bool((*this)[name]); }
  std::string String(const char* name) const { return call.String((*this)[name]); }
  std::span<const int32_t> Integers(const char* name) const { return call.Array<const int32_t>((*this)[name]); }

  template <typename Read>
  auto List(const char* name, Read read) const {
    const napi_value list = (*this)[name];
    std::vector<decltype(read(*this))> items;
    for (uint32_t i = 0; i < call.Length(list); ++i) items.push_back(read(Fields{call, call.Item(list, i)}));
    return items;
  }
};

std::filesystem::path PathOf(const std::string& utf8) { return std::u8string(utf8.begin(), utf8.end()); }

runtime::StoredType StoredTypeOf(const std::string& dtype) {
  if (dtype == "F32") return runtime::StoredType::kFloat32;
  if (dtype == "F16") return runtime::StoredType::kFloat16;
  if (dtype == "BF16") return runtime::StoredType::kBrainFloat16;
  throw std::invalid_argument("expected F32, F16 or BF16");
}

runtime::WeightPart ReadPart(const Fields& part) {
  return {
      .tensor = part.String("name"),
      .file = PathOf(part.String("file")),
      .offset = static_cast<uint64_t>(part.Double("offset")),
      .type = StoredTypeOf(part.String("dtype")),
      .rows = part.Size("rows"),
      .transposed = part.Bool("transposed"),
  };
}

runtime::WeightRecipe ReadRecipe(const Fields& recipe) {
  return {
      .name = recipe.String("name"),
      .shape = recipe.List("shape", [](const Fields& extent) -> int64_t { return extent.call.Uint32(extent.object); }),
      .columns = recipe.Size("columns"),
      .parts = recipe.List("parts", ReadPart),
      .block_size = recipe.Size("blockSize"),
      .scales_name = recipe.String("scalesName"),
  };
}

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

// `close` frees the model at once; the garbage collector cannot know how much the wrapper holds.
struct Model {
  explicit Model(const runtime::FloatKernels& kernels) : sampler(kernels) {}

  runtime::Decoder& Open() {
    if (!decoder) throw std::logic_error("the model is closed");
    return *decoder;
  }

  runtime::Sampler sampler;
  std::optional<runtime::Decoder> decoder;
};

napi_value LoadOnnxRuntime(const Call& call) {
  runtime::ort::Load(PathOf(call.String(call[0])));
  return nullptr;
}

napi_value NewDecoder(const Call& call) {
  if (runtime::ort::api().CreateEnv == nullptr) throw std::logic_error("ONNX Runtime is not loaded");
  const Fields options{call, call[0]};
  const runtime::DecoderShape shape{
      .layers = options.Size("layers"),
      .kv_heads = options.Size("kvHeads"),
      .head_size = options.Size("headSize"),
      .vocab_size = options.Size("vocabSize"),
      .max_positions = options.Size("maxPositions"),
      .blocks = options.Size("blocks"),
      .block_size = options.Size("blockSize"),
  };
  const auto& kernels = ChooseKernels(options.Bool("portableOnly"));
  const auto weights = options.List("weights", ReadRecipe);
  auto model = std::make_unique<Model>(kernels);
  model->decoder.emplace(call.Bytes(options["graph"]), weights, shape, options.Size("threads"), kernels);
  return call.Wrap(std::move(model));
}

napi_value Forward(const Call& call) {
  const Fields batch{call, call[0]};
  call.Self<Model>().Open().Forward({
      .ids = batch.Integers("ids"),
      .cumulative_lengths = batch.Integers("cumulativeLengths"),
      .past_lengths = batch.Integers("pastLengths"),
      .block_table = batch.Integers("blockTable"),
      .logit_rows = batch.Integers("logitRows"),
  });
  return nullptr;
}

napi_value Logits(const Call& call) {
  return call.NewArray<float>(call.Self<Model>().Open().Logits(call.Uint32(call[0])));
}

napi_value Sample(const Call& call) {
  Model& model = call.Self<Model>();
  const runtime::Draw draw = ReadDraw({call, call[1]});
  return call.NewNumber(model.sampler.Sample(model.Open().Logits(call.Uint32(call[0])), draw));
}

napi_value Close(const Call& call) {
  call.Self<Model>().decoder.reset();
  return nullptr;
}

napi_value SampleLogits(const Call& call) {
  runtime::Sampler sampler(ChooseKernels(call.Bool(call[2])));
  return call.NewNumber(sampler.Sample(call.Array<float>(call[0]), ReadDraw({call, call[1]})));
}

const Part part([](napi_env env, napi_value exports) {
  ExportFunctions(env, exports,
                  {Function<LoadOnnxRuntime, 1>("loadOnnxRuntime"), Function<SampleLogits, 3>("sampleLogits")});
  ExportClass<NewDecoder, 1>(env, exports, "OnnxDecoder",
                             {Function<Forward, 1>("forward"), Function<Logits, 1>("logits"),
                              Function<Sample, 2>("sample"), Function<Close, 0>("close")});
});

}  // namespace
}  // namespace tokenduct::binding
