#include "runtime/attention-operator.h"

#include <algorithm>
#include <stdexcept>

#include "runtime/paged-attention.h"

namespace tokenduct::runtime {
namespace {

using ort::api;
using ort::Check;

enum Input : size_t {
  kPackedQkv,
  kUnusedKey,
  kUnusedValue,
  kKeyCache,
  kValueCache,
  kCumulativeLengths,
  kPastLengths,
  kBlockTable,
  kCos,
  kSin,
  kInputCount
};
enum Output : size_t { kAttended, kKeyCacheOut, kValueCacheOut, kOutputCount };

// One node of the graph.
class Node {
 public:
  Node(const OrtKernelInfo* info, const FloatKernels& kernels) : kernels_(kernels) {
    auto integer = [&](const char* name) {
      int64_t value;
      Check(api().KernelInfoGetAttribute_int64(info, name, &value));
      return value;
    };
    shape_.heads = integer("num_heads");
    shape_.kv_heads = integer("kv_num_heads");
    shape_.window = std::max<int64_t>(integer("local_window_size"), 0);
    rotary_ = integer("do_rotary") != 0;
    Check(api().KernelInfoGetAttribute_float(info, "scale", &shape_.scale));
  }

  void Compute(OrtKernelContext* context) const {
    auto input = [&](Input index) {
      const OrtValue* value;
      Check(api().KernelContext_GetInput(context, index, &value));
      return value;
    };
    auto output = [&](Output index, const ort::Shape& shape) {
      OrtValue* value;
      Check(api().KernelContext_GetOutput(context, index, shape.data(), shape.size(), &value));
      return ort::DataOf<float>(value);
    };

    const ort::Shape cache = ort::ShapeOf(input(kKeyCache));
    const ort::Shape table = ort::ShapeOf(input(kBlockTable));
    const int64_t tokens = ort::ShapeOf(input(kPackedQkv)).at(0);
    AttentionShape shape = shape_;
    shape.block_size = cache.at(1);
    shape.head_size = cache.at(3);
    const AttentionTensors tensors{
        .packed_qkv = ort::DataOf<float>(input(kPackedQkv)),
        .key_cache = output(kKeyCacheOut, cache),
        .value_cache = output(kValueCacheOut, cache),
        .cumulative_lengths = ort::DataOf<int32_t>(input(kCumulativeLengths)),
        .past_lengths = {ort::DataOf<int32_t>(input(kPastLengths)), static_cast<size_t>(table.at(0))},
        .block_table = ort::DataOf<int32_t>(input(kBlockTable)),
        .table_width = static_cast<size_t>(table.at(1)),
        .cos = rotary_ ? ort::DataOf<float>(input(kCos)) : nullptr,
        .sin = rotary_ ? ort::DataOf<float>(input(kSin)) : nullptr,
        .output = output(kAttended, {tokens, static_cast<int64_t>(shape.heads * shape.head_size)}),
    };
    if (tensors.key_cache != ort::DataOf<float>(input(kKeyCache)) ||
        tensors.value_cache != ort::DataOf<float>(input(kValueCache))) {
      throw std::logic_error("the cache must be bound as both input and output");
    }

    PagedAttention attention(shape, tensors, kernels_);
    auto run = [](void* self, size_t task) { static_cast<const PagedAttention*>(self)->RunTask(task); };
    // With no batch count, threads claim tasks as they finish, which evens out sequences of unlike lengths.
    Check(api().KernelContext_ParallelFor(context, run, attention.TaskCount(), 0, &attention));
  }

 private:
  const FloatKernels& kernels_;
  AttentionShape shape_{};
  bool rotary_;
};

// No exception may cross the C interface.
template <typename Body>
OrtStatus* StatusOf(Body body) {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return api().CreateStatus(ort::kFailure, error.what());
  }
}

int InputType(const OrtCustomOp*, size_t index) {
  return index == kCumulativeLengths || index == kPastLengths || index == kBlockTable ? ort::kInt32 : ort::kFloat32;
}

int InputCharacteristic(const OrtCustomOp*, size_t index) {
  return index == kUnusedKey || index == kUnusedValue || index >= kCos ? ort::kOptional : ort::kRequired;
}

OrtStatus* CreateNode(const OrtCustomOp* op, const OrtApi*, const OrtKernelInfo* info, void** node) {
  const auto* definition = reinterpret_cast<const AttentionOperator::Definition*>(op);
  return StatusOf([&] { *node = new Node(info, *definition->kernels); });
}

OrtStatus* ComputeNode(void* node, OrtKernelContext* context) {
  return StatusOf([&] { static_cast<const Node*>(node)->Compute(context); });
}

constexpr ort::OperatorCallbacks kCallbacks{
    .GetName = [](const OrtCustomOp*) { return "PagedAttention"; },
    .GetExecutionProviderType = [](const OrtCustomOp*) { return "CPUExecutionProvider"; },
    .GetInputType = InputType,
    .GetInputTypeCount = [](const OrtCustomOp*) -> size_t { return kInputCount; },
    .GetOutputType = [](const OrtCustomOp*, size_t) { return ort::kFloat32; },
    .GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return kOutputCount; },
    .KernelDestroy = [](void* node) { delete static_cast<Node*>(node); },
    .GetInputCharacteristic = InputCharacteristic,
    .GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return ort::kRequired; },
    .GetInputMemoryType = [](const OrtCustomOp*, size_t) { return ort::kDefaultMemory; },
    .CreateKernelV2 = CreateNode,
    .KernelComputeV2 = ComputeNode,
};

}  // namespace

AttentionOperator::AttentionOperator(const FloatKernels& kernels)
    : definition_{ort::OperatorTable(kCallbacks), &kernels},
      domain_(ort::Create<OrtCustomOpDomain>(api().CreateCustomOpDomain, "tokenduct")) {
  Check(api().CustomOpDomain_Add(domain_.get(), reinterpret_cast<const OrtCustomOp*>(&definition_)));
}

void AttentionOperator::AddTo(OrtSessionOptions* options) const {
  Check(api().AddCustomOpDomain(options, domain_.get()));
}

}  // namespace tokenduct::runtime
