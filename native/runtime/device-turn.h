// All WebGPU sessions of a process record into one command encoder, which ONNX Runtime does not guard. So models on
// different threads take turns at everything that touches it: loading, each step, and release.
#pragma once

#include "runtime/session.h"

namespace tokenduct::runtime {

// Waits for the device, and holds it while it lives. Other devices need no turn, and never wait.
class DeviceTurn {
 public:
  explicit DeviceTurn(Device device);
  ~DeviceTurn();
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;

 private:
  const bool is_shared_;
};

}  // namespace tokenduct::runtime
