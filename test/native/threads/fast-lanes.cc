#include "egress/fast_lane.h"
#include "require.h"
#include "threads/threads.h"
#include "tokenizer/tokenizer.h"

namespace tokenduct::test {
namespace {

// Streams every id of the table through a lane of its own, one a step.
std::vector<uint8_t> StreamAll(const egress::TokenTable& table, uint32_t id_count) {
  constexpr uint32_t kKey = 7;
  egress::FastLane lane(table, 64'000);
  auto request = std::make_unique<egress::Request>();
  request->stream = true;
  request->rules.stops = std::make_unique<const egress::StopAutomaton>(std::vector<std::string>{"long way"});
  request->choices.push_back({egress::ChoiceText(""), {"data: ", "\n\n"}});
  lane.Open(kKey, std::move(request));
  for (uint32_t id = 0; id < id_count; ++id) {
    // Size and rows; then the row's key, choice, id count, end and id.
    const uint32_t frame[] = {8, 1, kKey, 0, 0, 1, 0, id};
    lane.Step(frame);
  }
  lane.Interrupt(kKey);
  lane.Close(kKey);
  Require(!lane.outbox().empty(), "the lane writes events");
  std::vector<uint8_t> batch(lane.outbox().BatchSize());
  lane.outbox().MoveTo(batch);
  return batch;
}

}  // namespace

void CheckFastLanes(const std::string& json) {
  const tokenizer::Tokenizer tokenizer(json);
  const tokenizer::TokenTable& source = tokenizer.decoder().table();
  const egress::TokenTable table({source.bytes.data(), source.bytes.size()}, source.offsets, source.special);
  const auto id_count = static_cast<uint32_t>(source.special.size());
  std::vector<std::vector<uint8_t>> batches(kThreads);
  OnThreads([&](size_t thread) { batches[thread] = StreamAll(table, id_count); });
  for (const auto& batch : batches) Require(batch == StreamAll(table, id_count), "lanes on one table agree");
}

}  // namespace tokenduct::test
