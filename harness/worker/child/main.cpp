// ulpgate-worker PLUGIN THREADS ISA DEVICE: the process in which kernels run. The harness starts
// it.
#include <cstdio>
#include <string>

#include "worker/child/serve.h"

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("ulpgate-worker is started by ulpgate, not by hand\n", stderr);
    return 2;
  }
  ulpgate::serve(argv[1], std::stoi(argv[2]), argv[3], std::stoi(argv[4]));
}
