#include "egress/event_template.h"

#include <cstdint>

namespace tokenduct::egress {
namespace {

void AppendEscape(uint8_t byte, std::string& out) {
  constexpr std::string_view kShortForms = "\"\\\b\f\n\r\t";
  constexpr std::string_view kHex = "0123456789abcdef";
  out.push_back('\\');
  if (const size_t form = kShortForms.find(static_cast<char>(byte)); form != std::string_view::npos) {
    out.push_back("\"\\bfnrt"[form]);
  } else {
    out.append({'u', '0', '0', kHex[byte >> 4], kHex[byte & 15]});
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  out.push_back('"');
  size_t plain_from = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte >= 0x20 && byte != '"' && byte != '\\') continue;
    out.append(text.substr(plain_from, at - plain_from));
    AppendEscape(byte, out);
    plain_from = at + 1;
  }
  out.append(text.substr(plain_from));
  out.push_back('"');
}

}  // namespace

void EventTemplate::AppendEvent(std::string_view text, std::string& out) const {
  out.append(before);
  AppendJsonString(text, out);
  out.append(after);
}

}  // namespace tokenduct::egress
