// Any tokens, stops and steps: ChoiceText shows what the plain statement does, and each event is that text as JSON.
#include <fuzzer/FuzzedDataProvider.h>

#include "egress/choice_text.h"
#include "egress/event_template.h"
#include "fuzz/plain-choice.h"
#include "require.h"

namespace tokenduct::test {
namespace {

using egress::End;

std::string PlainJson(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<uint8_t>(c));
    if (c == '"' || c == '\\') {
      json.append({'\\', c});
    } else if (c >= '\b' && c <= '\r' && c != '\v') {
      json.append({'\\', "btn?fr"[c - '\b']});
    } else {
      json.append(static_cast<uint8_t>(c) < 0x20 ? std::string(escape) : std::string(1, c));
    }
  }
  return json + '"';
}

void RequireEvent(std::string_view text) {
  const egress::EventTemplate event{"data: {\"text\":", "}\n\n"};
  std::string written;
  event.AppendEvent(text, written);
  Require(IsValid(text), "an event's text is valid UTF-8");
  Require(written == event.before + PlainJson(text) + event.after, "an event holds its text as JSON");
  Require(written.size() <= event.LargestSizeWith(text), "an event is within its bound");
  if (written.size() >= 0xFF00) return;

  const auto header_of = [](char opcode, size_t size) {
    if (size < 126) return std::string{opcode, static_cast<char>(size)};
    return std::string{opcode, 126, static_cast<char>(size / 256), static_cast<char>(size % 256)};
  };
  std::string framed = "earlier";
  egress::EventTemplate{event.before, event.after, egress::Framing::kJsonFrame}.AppendEvent(text, framed);
  Require(framed == "earlier" + header_of('\x81', written.size()) + written, "a text frame holds the same event");
  std::string packed;
  egress::EventTemplate{"", "", egress::Framing::kMessagePackFrame}.AppendEvent(text, packed);
  const size_t size = text.size() + (text.size() < 32 ? 1 : text.size() < 256 ? 2 : 3);
  const std::string header = header_of('\x82', size);
  Require(packed.starts_with(header) && packed.ends_with(text) && packed.size() == header.size() + size,
          "a binary frame holds the text as it is");
}

struct Vocabulary {
  explicit Vocabulary(FuzzedDataProvider& input) {
    for (int left = input.ConsumeIntegralInRange(1, 12); left > 0; --left) {
      bytes += tokens.emplace_back(input.ConsumeBytesAsString(input.ConsumeIntegralInRange<size_t>(0, 5)));
      offsets.push_back(static_cast<uint32_t>(bytes.size()));
      special.push_back(input.ConsumeIntegralInRange(0, 7) == 7);
    }
  }

  std::string_view Shown(uint32_t id, bool skip_special) const {
    return id < tokens.size() && !(skip_special && special[id]) ? tokens[id] : std::string_view();
  }

  // One id in its range is past the table.
  std::vector<uint32_t> PickIds(FuzzedDataProvider& input, size_t most) const {
    std::vector<uint32_t> ids(input.ConsumeIntegralInRange<size_t>(0, most));
    for (uint32_t& id : ids) id = input.ConsumeIntegralInRange<uint32_t>(0, static_cast<uint32_t>(tokens.size()));
    return ids;
  }

  // Stops and prompts are made of the same tokens as the output, so that they do meet it.
  std::string PickBytes(FuzzedDataProvider& input) const {
    std::string picked;
    for (const uint32_t id : PickIds(input, 4)) picked.append(Shown(id, false));
    picked.erase(0, input.ConsumeIntegralInRange<size_t>(0, 3));
    picked.resize(picked.size() - input.ConsumeIntegralInRange<size_t>(0, std::min<size_t>(3, picked.size())));
    return picked;
  }

  std::vector<std::string> tokens;
  std::string bytes;
  std::vector<uint32_t> offsets = {0};
  std::vector<uint8_t> special;
};

void Check(FuzzedDataProvider& input) {
  const Vocabulary vocabulary(input);
  const egress::TokenTable table(vocabulary.bytes, vocabulary.offsets, vocabulary.special);
  PlainChoice plain;
  for (int left = input.ConsumeIntegralInRange(0, 5); left > 0; --left) {
    if (std::string stop = Decoded(vocabulary.PickBytes(input)); !stop.empty()) plain.stops.push_back(stop);
  }
  plain.inherited = Unfinished(vocabulary.PickBytes(input));
  egress::TextRules rules;
  if (!plain.stops.empty()) rules.stops = std::make_unique<egress::StopAutomaton>(plain.stops);
  rules.include_stop = plain.include_stop = input.ConsumeBool();
  rules.min_tokens = plain.min_tokens = input.ConsumeIntegralInRange<uint32_t>(0, 15);
  rules.skip_special = input.ConsumeBool();

  egress::ChoiceText choice(plain.inherited);
  std::string sent;
  while (!plain.ended) {
    const std::vector<uint32_t> ids = vocabulary.PickIds(input, 4);
    const End last = input.ConsumeBool() ? End::kStopId : End::kLength;
    const End end = input.remaining_bytes() <= 1 ? last : End::kNone;
    choice.Push(table, rules, ids, end);
    for (size_t i = 0; i < ids.size() && !plain.ended; ++i) {
      const bool is_hidden = end == End::kStopId && i + 1 == ids.size() && !rules.include_stop;
      plain.Add(is_hidden ? "" : vocabulary.Shown(ids[i], rules.skip_special));
    }
    if (end != End::kNone && !plain.ended) plain.Finish();

    Require(sent + std::string(choice.ready()) == plain.Shown(), "the text so far is the stated one");
    Require(choice.ended() == plain.ended && choice.tokens() == plain.tokens, "the end and the count are as stated");
    RequireEvent(choice.ready());
    // A slow client's text stays in the choice for some steps.
    if (input.ConsumeBool()) continue;
    sent.append(choice.ready());
    choice.DiscardReady();
  }
  const bool stopped = choice.stop() != egress::StopAutomaton::kNoStop;
  Require(plain.stop == (stopped ? plain.stops.at(choice.stop()) : ""), "the stop is the stated one");
}

}  // namespace
}  // namespace tokenduct::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  tokenduct::test::Check(input);
  return 0;
}
