// The NativeTokenizer class, whose types are declared in src/tokenizer/native-codec.ts.
#include "binding/napi.h"
#include "tokenizer/encoder.h"
#include "tokenizer/load-error.h"
#include "tokenizer/registry.h"
#include "tokenizer/unicode/utf8.h"

namespace tokenduct::binding {
namespace {

namespace core = tokenduct::tokenizer;

struct NativeTokenizer {
  NativeTokenizer(std::shared_ptr<const core::Tokenizer> tokenizer, uint32_t handle, const core::Kernel& kernel)
      : encoder(std::move(tokenizer), kernel), handle(handle) {}

  core::Encoder encoder;
  uint32_t handle;
  core::Buffer<char16_t> units;
  core::Buffer<char> text;
  core::Buffer<uint32_t> ids;
};

bool HasType(const Call& call, napi_value value, napi_valuetype wanted) {
  napi_valuetype type;
  Check(napi_typeof(call.env(), value, &type));
  return type == wanted;
}

napi_value ThrowWithCode(const Call& call, const char* code, const std::exception& error) {
  napi_throw_error(call.env(), code, error.what());
  return nullptr;
}

// new NativeTokenizer(the bytes of a tokenizer.json, or the handle of a loaded one; the kernel's name)
napi_value Construct(const Call& call) {
  const core::Kernel& kernel = core::ChooseKernel(call.String(call[1]));
  if (HasType(call, call[0], napi_number)) {
    const uint32_t handle = call.Uint32(call[0]);
    auto tokenizer = core::FindPublished(handle);
    if (!tokenizer) throw std::invalid_argument("the shared tokenizer has been freed");
    return call.Wrap(std::make_unique<NativeTokenizer>(std::move(tokenizer), handle, kernel));
  }
  try {
    const auto tokenizer = std::make_shared<const core::Tokenizer>(call.Bytes(call[0]));
    return call.Wrap(std::make_unique<NativeTokenizer>(tokenizer, core::Publish(tokenizer), kernel));
  } catch (const core::Unsupported& error) {
    return ThrowWithCode(call, "unsupported", error);
  } catch (const core::Damaged& error) {
    return ThrowWithCode(call, "damaged", error);
  }
}

// V8 copies UTF-16 out at the speed of memory but converts to UTF-8 slowly, so we do the converting.
void ReadText(const Call& call, napi_value value, NativeTokenizer& self) {
  self.text.Clear();
  size_t length;
  if (napi_get_value_string_utf16(call.env(), value, nullptr, 0, &length) != napi_ok) {
    return core::AppendRepaired(call.Bytes(value), self.text);
  }
  char16_t* const units = self.units.Reserve(length + 1);
  Check(napi_get_value_string_utf16(call.env(), value, units, length + 1, &length));
  core::AppendTranscoded({units, length}, self.text);
  self.units.Trim();
}

// (text, addSpecialTokens)
template <bool kCountOnly>
napi_value Encode(const Call& call) {
  auto& self = call.Self<NativeTokenizer>();
  ReadText(call, call[0], self);
  self.ids.Clear();
  self.encoder.Encode(core::TextOf(self.text), {.add_special_tokens = call.Bool(call[1])}, self.ids);
  self.text.Trim();
  const napi_value result =
      kCountOnly ? call.NewNumber(static_cast<double>(self.ids.size())) : call.NewArray(self.ids.span());
  self.ids.Trim();
  return result;
}

napi_value IdOf(const Call& call) {
  const uint32_t id = call.Self<NativeTokenizer>().encoder.tokenizer().IdOf(call.String(call[0]));
  return id == core::kNoId ? nullptr : call.NewNumber(id);
}

napi_value BuildTokenTable(const Call& call) {
  const core::TokenTable table = call.Self<NativeTokenizer>().encoder.tokenizer().BuildTokenTable();
  napi_value result;
  Check(napi_create_object(call.env(), &result));
  const auto set = [&](const char* name, napi_value array) {
    Check(napi_set_named_property(call.env(), result, name, array));
  };
  set("bytes", call.NewArray<uint8_t>({reinterpret_cast<const uint8_t*>(table.bytes.data()), table.bytes.size()}));
  set("offsets", call.NewArray<uint32_t>(table.offsets));
  set("special", call.NewArray<uint8_t>(table.special));
  return result;
}

napi_value Handle(const Call& call) { return call.NewNumber(call.Self<NativeTokenizer>().handle); }
napi_value KernelName(const Call& call) { return call.NewString(call.Self<NativeTokenizer>().encoder.kernel().name); }

const Part kPart([](napi_env env, napi_value exports) {
  ExportClass<Construct, 2>(env, exports, "NativeTokenizer",
                            {
                                Function<Encode<false>, 2>("encode"),
                                Function<Encode<true>, 2>("count"),
                                Function<IdOf, 1>("idOf"),
                                Function<BuildTokenTable, 0>("buildTokenTable"),
                                Function<Handle, 0>("handle"),
                                Function<KernelName, 0>("kernel"),
                            });
});

}  // namespace
}  // namespace tokenduct::binding
