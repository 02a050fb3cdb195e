// Preloaded, this kills a process after it has written a file and before it can rename it.
#include <csignal>

extern "C" __attribute__((visibility("default"))) int fsync(int /*descriptor*/) {
  return raise(SIGKILL);
}
