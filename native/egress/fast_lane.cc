#include "egress/fast_lane.h"

#include <utility>

#include "tokenizer/buffer.h"

namespace tokenduct::egress {
namespace {

void PrefetchBytes(std::string_view bytes) {
  constexpr size_t kCacheLine = 64;
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) tokenizer::Prefetch(bytes.data() + at);
}

template <typename T>
T* Prefetched(T* object) {
  PrefetchBytes({reinterpret_cast<const char*>(object), sizeof(T)});
  return object;
}

}  // namespace

std::shared_ptr<const StopAutomaton> FastLane::AutomatonOf(std::vector<std::string> stops) {
  if (stops.empty()) return nullptr;
  if (stops != last_stops_) {
    last_automaton_ = std::make_shared<const StopAutomaton>(stops);
    last_stops_ = std::move(stops);
  }
  return last_automaton_;
}

std::span<const Handoff> FastLane::Step(std::span<const uint32_t> frame) {
  handoffs_.clear();
  rows_.clear();
  // Between paced steps the caches go cold. Each pass asks for what the next one reads, so that the misses overlap.
  ReadFrame(frame, [this](const FrameRow& row) {
    if (Request* request = requests_.Find(row.key)) rows_.emplace_back(Prefetched(request), row);
  });
  for (const auto& [request, row] : rows_) {
    Prefetched(&request->choices.at(row.choice));
    tokenizer::Prefetch(request->rules.stops.get());
  }
  for (const auto& [request, row] : rows_) {
    const EventTemplate& event = request->choices[row.choice].event;
    PrefetchBytes(event.before);
    PrefetchBytes(event.after);
    if (!row.ids.empty()) PrefetchBytes(table_.BytesOf(row.ids[0], false));
  }
  for (const auto& [request, row] : rows_) Advance(*request, row);
  return handoffs_;
}

std::span<const Handoff> FastLane::Interrupt(uint64_t key) {
  handoffs_.clear();
  Request* request = requests_.Find(key);
  for (uint32_t index = 0; request != nullptr && index < request->choices.size(); ++index) {
    ChoiceText& text = request->choices[index].text;
    if (text.ended()) continue;
    text.Finish();
    HandOff({key, index, End::kNone, {}}, text);
  }
  return handoffs_;
}

void FastLane::Write(uint64_t key, std::string_view bytes, OutputStatus status) {
  Request* request = requests_.Find(key);
  if (request == nullptr) return;
  // An interrupted reply that has sent nothing can still be an HTTP status, so its opening stays unsent.
  Outbox::Run& run = bytes.empty() ? outbox_.RunOf(request->address) : RunOf(*request);
  run.bytes.append(bytes);
  run.status = status;
}

void FastLane::Advance(Request& request, const FrameRow& row) {
  auto& [text, event] = request.choices.at(row.choice);
  // The engine may have run past a stop string.
  if (text.ended()) return;
  text.Push(table_, request.rules, row.ids, row.end);
  if (text.ended()) return HandOff(row, text);
  if (!request.stream || text.ready().empty()) return;
  if (event.LargestSizeWith(text.ready()) > max_event_bytes_) return HandOff(row, text);
  event.AppendEvent(text.ready(), RunOf(request).bytes);
  text.DiscardReady();
}

void FastLane::HandOff(const FrameRow& row, ChoiceText& text) {
  const uint32_t last_id = row.ids.empty() ? 0 : row.ids.back();
  handoffs_.push_back({row.key, row.choice, std::string(text.ready()), text.tokens(), text.stop(), row.end, last_id});
  text.DiscardReady();
}

Outbox::Run& FastLane::RunOf(Request& request) {
  Outbox::Run& run = outbox_.RunOf(request.address);
  if (!request.opening.empty()) [[unlikely]] {
    run.bytes.append(std::exchange(request.opening, {}));
  }
  return run;
}

}  // namespace tokenduct::egress
