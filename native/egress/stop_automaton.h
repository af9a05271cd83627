#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tokenduct::egress {

// An Aho-Corasick automaton over a request's stop strings: a byte costs about the same however many there are.
// Edges are lists, not tables, so that it takes 14 bytes for each byte of the stops.
class StopAutomaton {
 public:
  using State = uint16_t;
  static constexpr State kStart = 0;
  static constexpr int kNoStop = -1;

  explicit StopAutomaton(std::span<const std::string> stops);

  State Next(State state, uint8_t byte) const {
    for (; state != kStart; state = nodes_[state].fallback) {
      if (const State child = Child(state, byte); child != kStart) return child;
    }
    return first_[byte];
  }

  // The index of the longest stop that the text ends with, or kNoStop.
  int StopAt(State state) const { return nodes_[state].stop; }
  size_t StopLengthAt(State state) const { return nodes_[state].stop_length; }

  // How many bytes at the end of the text could still grow into a stop.
  size_t OpenLengthAt(State state) const { return nodes_[state].open_length; }

 private:
  struct Node {
    State first_child = kStart;
    State next_sibling = kStart;
    // The state of the longest proper suffix of this one's text.
    State fallback = kStart;
    uint16_t open_length = 0;
    uint16_t stop_length = 0;
    int16_t stop = kNoStop;
    uint8_t byte = 0;
  };

  State Child(State parent, uint8_t byte) const {
    State child = nodes_[parent].first_child;
    while (child != kStart && nodes_[child].byte != byte) child = nodes_[child].next_sibling;
    return child;
  }

  void AddStop(const std::string& stop, int16_t index);
  void LinkFallbacks();

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::array<State, 256> first_ = {};
};

}  // namespace tokenduct::egress
