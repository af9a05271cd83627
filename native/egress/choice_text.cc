#include "egress/choice_text.h"

namespace tokenduct::egress {

void ChoiceText::Push(const TokenTable& table, const TextRules& rules, std::span<const uint32_t> ids, End end) {
  for (size_t i = 0; i < ids.size(); ++i) {
    ++tokens_;
    const bool is_hidden_stop = end == End::kStopId && i + 1 == ids.size() && !rules.include_stop;
    if (is_hidden_stop) break;
    const size_t from = text_.size();
    utf8_.Append(table.BytesOf(ids[i], rules.skip_special), text_);
    if (rules.stops) MatchStops(rules, from);
    if (ended_) return;
  }
  if (end != End::kNone) Finish();
}

void ChoiceText::Finish() {
  utf8_.Flush(text_);
  held_ = 0;
  ended_ = true;
}

void ChoiceText::MatchStops(const TextRules& rules, size_t from) {
  const StopAutomaton& stops = *rules.stops;
  const bool may_stop = tokens_ > rules.min_tokens;
  for (size_t at = from; at < text_.size(); ++at) {
    state_ = stops.Next(state_, static_cast<uint8_t>(text_[at]));
    if (stops.StopAt(state_) == StopAutomaton::kNoStop || !may_stop) continue;
    // Without include_stop, all of the stop's earlier bytes were held, so they are still here to cut.
    text_.resize(at + 1 - (rules.include_stop ? 0 : stops.StopLengthAt(state_)));
    stop_ = stops.StopAt(state_);
    held_ = 0;
    ended_ = true;
    return;
  }
  if (!rules.include_stop) held_ = static_cast<uint32_t>(stops.OpenLengthAt(state_));
}

}  // namespace tokenduct::egress
