"""tidy.py BUILD CACHE runs clang-tidy on each source of a finished Ninja build.

A pass is remembered under a hash of the command, the checks and every file that was included.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def included_files(build: Path) -> dict[str, list[Path]]:
    """By object file, as the compiler told Ninja."""
    listing = output_of("ninja", "-C", str(build), "-t", "deps")
    entries = (entry.splitlines() for entry in listing.strip().split("\n\n"))
    return {
        head.partition(": #deps")[0]: [build / line.strip() for line in lines]
        for head, *lines in entries
    }


def passes(build: Path, source: str, stamp: Path) -> bool:
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(build), source]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    version = output_of("clang-tidy", "--version").partition("Host CPU")[0]
    checks = version + file_hash(ROOT / ".clang-tidy")
    includes = included_files(build)
    stamps: dict[str, Path] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if entry["file"].endswith(".cu.cpp"):  # CUDA, which is C++ only after the translator
            continue
        words = entry["command"].split()
        files = includes[words[words.index("-o") + 1]]
        key = checks + entry["command"].replace(str(ROOT), "") + "".join(map(file_hash, files))
        stamps[entry["file"]] = cache / hashlib.sha256(key.encode()).hexdigest()
    print(f"{sum(not stamp.exists() for stamp in stamps.values())} of {len(stamps)} to check")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(functools.partial(passes, build), stamps, stamps.values()))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
