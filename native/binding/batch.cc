// The NativeBatchEncoder class, whose types are declared in src/tokenizer/batch.ts.
#include "tokenizer/batch.h"

#include <optional>
#include <variant>

#include "binding/napi.h"
#include "tokenizer/registry.h"
#include "tokenizer/unicode/utf8.h"

namespace tokenduct::binding {
namespace {

namespace core = tokenduct::tokenizer;

// Shared with each job, which may outlive the JavaScript object.
using SharedEncoder = std::shared_ptr<core::BatchEncoder>;
// A copy, since no other thread may touch a JavaScript value.
using Text = std::variant<std::u16string, std::string>;

struct Job {
  SharedEncoder encoder;
  std::vector<Text> texts;
  bool add_special_tokens = false;
  size_t threads = 1;
  std::vector<core::BatchEncoder::Ids> results;
  std::optional<std::string> failure;
  napi_deferred deferred = nullptr;
  napi_async_work work = nullptr;
};

// new NativeBatchEncoder(the handle of a loaded tokenizer, the kernel's name)
napi_value Construct(const Call& call) {
  auto tokenizer = core::FindPublished(call.Uint32(call[0]));
  if (!tokenizer) throw std::invalid_argument("the shared tokenizer has been freed");
  const core::Kernel& kernel = core::ChooseKernel(call.String(call[1]));
  return call.Wrap(std::make_unique<SharedEncoder>(std::make_shared<core::BatchEncoder>(std::move(tokenizer), kernel)));
}

Text CopyText(const Call& call, napi_value value) {
  size_t length;
  if (napi_get_value_string_utf16(call.env(), value, nullptr, 0, &length) != napi_ok) {
    return std::string(call.Bytes(value));
  }
  std::u16string units(length, u'\0');
  Check(napi_get_value_string_utf16(call.env(), value, units.data(), length + 1, &length));
  return units;
}

void Execute(napi_env, void* data) {
  Job& job = *static_cast<Job*>(data);
  const auto read = [&](size_t index, core::Buffer<char>& out) {
    const Text text = std::move(job.texts[index]);
    if (const auto* units = std::get_if<std::u16string>(&text)) return core::AppendTranscoded(*units, out);
    core::AppendRepaired(std::get<std::string>(text), out);
  };
  try {
    job.results =
        job.encoder->Encode(job.texts.size(), read, {.add_special_tokens = job.add_special_tokens}, job.threads);
  } catch (const std::exception& error) {
    job.failure = error.what();
  }
}

// Each text gets a buffer of its own, so that keeping or transferring one array does not touch the others.
napi_value ListOf(napi_env env, const std::vector<core::BatchEncoder::Ids>& results) {
  napi_value list;
  Check(napi_create_array_with_length(env, results.size(), &list));
  for (uint32_t index = 0; const auto& ids : results) {
    void* data;
    napi_value buffer, array;
    Check(napi_create_arraybuffer(env, ids.size() * sizeof(uint32_t), &data, &buffer));
    std::ranges::copy(ids, static_cast<uint32_t*>(data));
    Check(napi_create_typedarray(env, napi_uint32_array, ids.size(), buffer, 0, &array));
    Check(napi_set_element(env, list, index++, array));
  }
  return list;
}

// In a worker that is being stopped every call here fails, and nobody is left to tell.
void Complete(napi_env env, napi_status, void* data) {
  const std::unique_ptr<Job> job(static_cast<Job*>(data));
  napi_delete_async_work(env, job->work);
  try {
    if (!job->failure) return Check(napi_resolve_deferred(env, job->deferred, ListOf(env, job->results)));
  } catch (const std::exception& error) {
    job->failure = error.what();
  }
  napi_value message, error;
  if (napi_create_string_utf8(env, job->failure->data(), job->failure->size(), &message) == napi_ok &&
      napi_create_error(env, nullptr, message, &error) == napi_ok) {
    napi_reject_deferred(env, job->deferred, error);
  }
}

// (texts, addSpecialTokens, threads)
napi_value Encode(const Call& call) {
  auto job = std::make_unique<Job>();
  job->encoder = call.Self<SharedEncoder>();
  job->add_special_tokens = call.Bool(call[1]);
  job->threads = call.Uint32(call[2]);
  for (uint32_t index = 0, count = call.Length(call[0]); index < count; ++index) {
    job->texts.push_back(CopyText(call, call.Item(call[0], index)));
  }
  napi_value promise;
  Check(napi_create_promise(call.env(), &job->deferred, &promise));
  Check(napi_create_async_work(call.env(), nullptr, call.NewString("tokenduct.encodeBatch"), Execute, Complete,
                               job.get(), &job->work));
  Check(napi_queue_async_work(call.env(), job->work));
  job.release();
  return promise;
}

const Part kPart([](napi_env env, napi_value exports) {
  ExportClass<Construct, 2>(env, exports, "NativeBatchEncoder", {Function<Encode, 3>("encode")});
});

}  // namespace
}  // namespace tokenduct::binding
