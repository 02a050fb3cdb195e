"""worker.py PLUGIN THREADS ISA DEVICE [EMULATOR...]: the process in which Python kernels run."""

import os
import sys

if __name__ == "__main__":
    if emulator := sys.argv[5:]:
        os.execvp(emulator[0], [*emulator, sys.executable, "-u", *sys.argv[:5]])
    # The package must be of the harness's build. Python has resolved a build folder's links.
    sys.path[0] = os.path.dirname(__file__)
    from ulpgate._worker import main

    del sys.path[0]
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
