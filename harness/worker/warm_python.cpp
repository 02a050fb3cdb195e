#include "worker/warm_python.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cstring>
#include <list>
#include <mutex>

#include "support/descriptor.h"
#include "support/interrupt.h"

namespace ulpgate {
namespace {

// Each variant has its own, of some hundred megabytes.
constexpr size_t most_warm_processes = 6;

void send_descriptors(int socket, const Inherited& descriptors) {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptors)> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof descriptors);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof descriptors);
  sendmsg(socket, &message, MSG_NOSIGNAL);
}

class WarmProcess {
 public:
  explicit WarmProcess(const Launch& launch) : launch_(launch) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    socket_ = Descriptor(ends[0]);
    const Descriptor child_socket(ends[1]);
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
    lifeline_ = Descriptor(ends[0]);
    const Descriptor child_lifeline(ends[1]);
    Words environment = environment_for(launch.variant);
    environment.emplace_back("ULPGATE_WARM=1");
    // It has no use for shared memory.
    process_ = spawn(command_for(launch), environment,
                     {child_socket.get(), child_lifeline.get(), child_lifeline.get()});
  }
  WarmProcess(const WarmProcess&) = delete;
  WarmProcess& operator=(const WarmProcess&) = delete;
  ~WarmProcess() { stop(); }

  bool serves(const Launch& launch) const {
    return launch.plugin == launch_.plugin && launch.variant == launch_.variant &&
           launch.device == launch_.device;
  }

  // One that crashes, hangs or declines is not asked again. A spawned worker then tells why.
  pid_t fork(const Inherited& descriptors) {
    if (process_ == 0) return 0;
    send_descriptors(socket_.get(), descriptors);
    pid_t child = 0;
    if (answers_in_time() && read(socket_.get(), &child, sizeof child) == sizeof child)
      return child;
    stop();
    return 0;
  }

 private:
  bool answers_in_time() const {
    const Deadline deadline = in_seconds(launch_.seconds_to_start());
    pollfd readable = {socket_.get(), POLLIN, 0};
    while (poll(&readable, 1, interrupt_check_milliseconds) <= 0) {
      throw_if_interrupted();
      if (in_seconds(0) >= deadline) return false;
    }
    return true;
  }

  void stop() {
    if (process_ != 0) kill_group(std::exchange(process_, 0));
  }

  Launch launch_;
  Descriptor socket_;
  Descriptor lifeline_;
  pid_t process_ = 0;
};

}  // namespace

pid_t fork_from_warm_python(const Launch& launch, const Inherited& descriptors) {
  // A launcher must see each worker start. The worker is forked twice, and as an orphan becomes
  // our child, so that we learn how it ends.
  if (!is_python(launch.plugin) || !launch.variant.launcher.empty() ||
      !launch.variant.cpu.empty() || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return 0;
  static std::mutex mutex;
  static std::list<WarmProcess> warm;  // the last used is first
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find_if(warm, [&](auto& each) { return each.serves(launch); });
  if (found == warm.end()) {
    warm.emplace_front(launch);
  } else {
    warm.splice(warm.begin(), warm, found);
  }
  if (warm.size() > most_warm_processes) warm.pop_back();
  try {
    return warm.front().fork(descriptors);
  } catch (const Interrupted&) {
    // Its late answer would be taken for the next one.
    warm.pop_front();
    throw;
  }
}

}  // namespace ulpgate
