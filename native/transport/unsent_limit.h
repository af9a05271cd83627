#pragma once

#include <cstdint>

namespace tokenduct::transport {

// Caps what the kernel keeps unsent for each connection that this process accepts on the port, on Linux.
void LimitUnsentBytes(uint16_t port, int bytes);

}  // namespace tokenduct::transport
