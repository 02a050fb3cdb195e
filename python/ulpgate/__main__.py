"""The `ulpgate` program, with this Python for its Python back ends."""

import os
import sys

from ulpgate._native import PREFIX


def main() -> None:
    os.environ.setdefault("ULPGATE_PYTHON", sys.executable)
    # Repro lines start with this name.
    name = sys.argv[0] if os.access(sys.argv[0], os.X_OK) else "ulpgate"
    os.execv(PREFIX / "bin" / "ulpgate", [name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
