#include "trainer/parallel/host_link.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/random.h"

namespace rung {
namespace {

[[noreturn]] void throw_link_error(std::string_view action) {
  throw Error("cannot {} for the ranks on this host: {}", action, std::strerror(errno));
}

// In Linux's abstract namespace. The port tells apart sweeps that reuse one folder name.
sockaddr_un meeting_place(const Placement& placement) {
  const char* port = std::getenv("MASTER_PORT");
  const std::string name = fmt::format(
      "rung-{:016x}", mix_seed(mix_seed(geteuid(), placement.name), port == nullptr ? "" : port));
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(name, address.sun_path + 1);
  return address;
}

Descriptor unix_socket() {
  Descriptor created(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!created) throw_link_error("make a socket");
  return created;
}

bool is_same_user(const Descriptor& peer) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  return getsockopt(peer.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
         credentials.uid == geteuid();
}

std::vector<Descriptor> accept_ranks(const Placement& placement) {
  const sockaddr_un address = meeting_place(placement);
  const Descriptor listener = unix_socket();
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), placement.size) != 0) {
    throw_link_error("listen");
  }
  std::vector<Descriptor> peers;
  while (std::ssize(peers) < placement.size - 1) {
    pollfd arrival{.fd = listener.get(), .events = POLLIN};
    const int ready = poll(&arrival, 1, std::chrono::milliseconds(kJoinTimeout).count());
    if (ready == 0) throw RankLost("only {} of {} ranks joined", peers.size() + 1, placement.size);
    if (ready < 0) continue;
    Descriptor peer(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!peer && errno != EINTR && errno != ECONNABORTED) throw_link_error("accept a connection");
    if (peer && is_same_user(peer)) peers.push_back(std::move(peer));
  }
  return peers;
}

Descriptor connect_to_first_rank(const Placement& placement) {
  using namespace std::chrono_literals;
  const sockaddr_un address = meeting_place(placement);
  const auto deadline = std::chrono::steady_clock::now() + kJoinTimeout;
  for (auto pause = 100us; std::chrono::steady_clock::now() < deadline;
       pause = std::min(2 * pause, 10'000us)) {
    Descriptor peer = unix_socket();
    if (connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        is_same_user(peer)) {
      return peer;
    }
    std::this_thread::sleep_for(pause);
  }
  throw RankLost("rank {} could not join rank 0", placement.rank);
}

// A message of one byte and one descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

void send_descriptor(const Descriptor& peer, int fd) {
  Parcel parcel;
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  if (TEMP_FAILURE_RETRY(sendmsg(peer.get(), &parcel.header, MSG_NOSIGNAL)) != 1) {
    throw RankLost("another rank has gone");
  }
}

Descriptor receive_descriptor(const Descriptor& peer) {
  Parcel parcel;
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(peer.get(), &parcel.header, MSG_CMSG_CLOEXEC));
  const cmsghdr* rights = count == 1 ? CMSG_FIRSTHDR(&parcel.header) : nullptr;
  if (rights == nullptr) throw RankLost("another rank has gone");
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  return Descriptor(fd);
}

}  // namespace

HostLink::HostLink(const Placement& placement) : leads_(placement.rank == 0) {
  if (leads_) {
    peers_ = accept_ranks(placement);
  } else {
    peers_.push_back(connect_to_first_rank(placement));
  }
}

Descriptor HostLink::open_shared(std::size_t bytes) {
  if (!leads_) return receive_descriptor(peers_.front());
  Descriptor memory(memfd_create("rung-ranks", MFD_CLOEXEC));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0) {
    throw_link_error("make shared memory");
  }
  for (const Descriptor& peer : peers_) send_descriptor(peer, memory.get());
  return memory;
}

std::shared_ptr<void> HostLink::map_shared(std::size_t bytes) {
  const Descriptor memory = open_shared(bytes);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (address == MAP_FAILED) throw_link_error("map shared memory");
  return {address, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

bool HostLink::broken() const {
  return std::ranges::any_of(peers_, [](const Descriptor& peer) {
    pollfd closed{.fd = peer.get(), .events = POLLRDHUP};
    return poll(&closed, 1, 0) > 0;
  });
}

}  // namespace rung
