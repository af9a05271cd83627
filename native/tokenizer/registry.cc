#include "tokenizer/registry.h"

#include <map>
#include <mutex>

namespace tokenduct::tokenizer {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<uint32_t, std::weak_ptr<const Tokenizer>> tokenizers;
  uint32_t last_handle = 0;
};

// Never destroyed, since a worker may still be attaching while the process exits.
Registry& TheRegistry() {
  static Registry* const registry = new Registry;
  return *registry;
}

}  // namespace

uint32_t Publish(const std::shared_ptr<const Tokenizer>& tokenizer) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.tokenizers, [](const auto& entry) { return entry.second.expired(); });
  registry.tokenizers[++registry.last_handle] = tokenizer;
  return registry.last_handle;
}

std::shared_ptr<const Tokenizer> FindPublished(uint32_t handle) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.tokenizers.find(handle);
  return found == registry.tokenizers.end() ? nullptr : found->second.lock();
}

}  // namespace tokenduct::tokenizer
