"""What a command costs, with every process that it starts."""

import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def status_of(process: int) -> dict[str, str]:
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value for key, _, value in (line.partition(":") for line in lines)}


class MemoryWatch(threading.Thread):
    """Workers map the same shared pages as their parent, so only the parent's count."""

    def __init__(self, root: int) -> None:
        super().__init__()
        self.root = root
        self.peak_kilobytes = 0
        self.ended = threading.Event()

    def run(self) -> None:
        strangers: set[int] = set()
        while not self.ended.wait(0.004):
            total = 0
            for process in {
                int(name) for name in os.listdir("/proc") if name.isdigit()
            } - strangers:
                status = status_of(process)
                if self.root not in (process, int(status.get("PPid", 0))):
                    strangers.add(process)
                    continue
                kinds = ["RssAnon", "RssFile"] + (["RssShmem"] if process == self.root else [])
                total += sum(int(status.get(kind, "0").split()[0]) for kind in kinds)
            self.peak_kilobytes = max(self.peak_kilobytes, total)


def measure(command: list[str], environment: dict[str, str]) -> tuple[Cost, str]:
    """The cost and the output of a command, which must succeed."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, env=os.environ | environment)
        watch = MemoryWatch(process.pid)
        watch.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        watch.ended.set()
        watch.join()
        output.seek(0)
        printed = output.read()
    if status != 0:
        raise SystemExit(f"{printed}\nthis failed: {' '.join(command)}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, watch.peak_kilobytes * 1024 / 1e6), printed
