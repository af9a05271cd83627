#include "transport/unsent_limit.h"

#ifdef __linux__
#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdlib>

namespace tokenduct::transport {
namespace {

bool ListensOn(int descriptor, uint16_t port) {
  int listens = 0;
  socklen_t size = sizeof listens;
  if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0) return false;
  // An IPv4 address is shorter, and has its family and port in the same places.
  sockaddr_in6 address = {};
  size = sizeof address;
  if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0) return false;
  return (address.sin6_family == AF_INET || address.sin6_family == AF_INET6) && ntohs(address.sin6_port) == port;
}

}  // namespace

// uWebSockets.js does not give out its descriptor, so the listener is looked for. Connections inherit the option.
void LimitUnsentBytes(uint16_t port, int bytes) {
  DIR* descriptors = opendir("/proc/self/fd");
  if (descriptors == nullptr) return;
  while (const dirent* entry = readdir(descriptors)) {
    const int descriptor = entry->d_name[0] == '.' ? -1 : std::atoi(entry->d_name);
    if (ListensOn(descriptor, port)) setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
  }
  closedir(descriptors);
}

}  // namespace tokenduct::transport
#else
void tokenduct::transport::LimitUnsentBytes(uint16_t, int) {}
#endif
