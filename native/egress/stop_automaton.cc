#include "egress/stop_automaton.h"

#include <limits>
#include <stdexcept>

namespace tokenduct::egress {

StopAutomaton::StopAutomaton(std::span<const std::string> stops) {
  size_t total = 0;
  for (const std::string& stop : stops) {
    if (stop.empty()) throw std::invalid_argument("a stop string is empty");
    total += stop.size();
  }
  if (total >= std::numeric_limits<State>::max() || stops.size() > std::numeric_limits<int16_t>::max()) {
    throw std::length_error("the stop strings are too long");
  }
  nodes_.reserve(total + 1);
  for (size_t index = 0; index < stops.size(); ++index) AddStop(stops[index], static_cast<int16_t>(index));
  LinkFallbacks();
}

void StopAutomaton::AddStop(const std::string& stop, int16_t index) {
  State state = kStart;
  uint16_t depth = 0;
  for (const char c : stop) {
    const auto byte = static_cast<uint8_t>(c);
    nodes_[state].open_length = depth++;
    State child = Child(state, byte);
    if (child == kStart) {
      child = static_cast<State>(nodes_.size());
      nodes_.push_back({.next_sibling = nodes_[state].first_child, .byte = byte});
      nodes_[state].first_child = child;
      if (state == kStart) first_[byte] = child;
    }
    state = child;
  }
  nodes_[state].stop = index;
  nodes_[state].stop_length = depth;
}

// Breadth first, because a state inherits from its fallback, which is always nearer the start.
void StopAutomaton::LinkFallbacks() {
  std::vector<State> queue = {kStart};
  for (size_t next = 0; next < queue.size(); ++next) {
    const State parent = queue[next];
    for (State state = nodes_[parent].first_child; state != kStart; state = nodes_[state].next_sibling) {
      Node& node = nodes_[state];
      if (parent != kStart) node.fallback = Next(nodes_[parent].fallback, node.byte);
      const Node& suffix = nodes_[node.fallback];
      if (node.first_child == kStart) node.open_length = suffix.open_length;
      if (node.stop == kNoStop) {
        node.stop = suffix.stop;
        node.stop_length = suffix.stop_length;
      }
      queue.push_back(state);
    }
  }
}

}  // namespace tokenduct::egress
