#pragma once

#include <filesystem>
#include <vector>

#include "binding/napi.h"

namespace tokenduct::binding {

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

inline std::filesystem::path PathOf(const std::string& utf8) { return std::u8string(utf8.begin(), utf8.end()); }

}  // namespace tokenduct::binding
