#include "runtime/device-turn.h"

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace tokenduct::runtime {
namespace {

// Turns go in order of arrival. With a plain mutex, a busy model could take it again before the other one woke.
struct Line {
  std::mutex mutex;
  std::condition_variable moved;
  uint64_t next_ticket = 0;
  uint64_t served = 0;
};

// Never destroyed, since a thread may still wait in it when the process exits.
Line& TheLine() {
  static Line* line = new Line;
  return *line;
}

}  // namespace

DeviceTurn::DeviceTurn(Device device) : is_shared_(device == Device::kWebGpu) {
  if (!is_shared_) return;
  Line& line = TheLine();
  std::unique_lock lock(line.mutex);
  const uint64_t ticket = line.next_ticket++;
  line.moved.wait(lock, [&] { return line.served == ticket; });
}

DeviceTurn::~DeviceTurn() {
  if (!is_shared_) return;
  Line& line = TheLine();
  std::lock_guard lock(line.mutex);
  ++line.served;
  line.moved.notify_all();
}

}  // namespace tokenduct::runtime
