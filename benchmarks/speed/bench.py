"""Runs ulpgate and its peers in turn on each workload, and prints medians and their ratios."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from measure import Cost, measure

HERE = Path(__file__).resolve().parent


class Target(NamedTuple):
    """The most CPU time that ulpgate should take, as a share of a peer's."""

    peer: str
    first_run: float | None = None
    unchanged_run: float | None = None


TARGETS = {
    "attention": Target("warm PyTorch", 2.0, 0.6),
    "rows": Target("warm PyTorch", 0.6, 0.18),
    "add-rmsnorm": Target("warm PyTorch", 1.0, 0.2),
    "matmul-2048": Target("warm PyTorch", 1.4, 0.34),
    "int8-2048": Target("warm PyTorch"),
    "resnet50": Target("warm PyTorch", 0.8, 0.25),
    "gelu-64m": Target("warm PyTorch", 0.3, 0.12),
    "small-1000": Target("pytest", 0.2, 0.12),
    "one-tiny": Target("pytest", 0.015, 0.015),
}


def whole(command: list[str], expected: str, **environment: str) -> Cost:
    cost, printed = measure(command, environment)
    if expected not in printed:
        raise SystemExit(f'{printed}\nexpected "{expected}" from: {" ".join(command)}')
    return cost


def self_timed(command: list[str]) -> Cost:
    cost, printed = measure(command, {})
    cpu, wall = map(float, printed.split())
    return cost._replace(cpu=cpu, wall=wall)


def under_pytest(cases: str) -> Cost:
    pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return whole([*pytest, str(HERE / "torch_pytest.py")], "passed", WORKLOAD=cases)


def in_turn(contenders: dict[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    costs = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*(cost[name] for cost in costs), strict=True)))
        for name in contenders
    }


def medians(programs: Path, workload: str, rounds: int, folder: str) -> dict[str, Cost]:
    cases = str(HERE / "workloads" / f"{workload}.json")
    ulpgate = str(programs / "ulpgate")
    starter = programs.parent / "lib/ulpgate/benchmarks/starter.so"
    backend = str(starter) if workload == "add-rmsnorm" else "onednn"
    flags = [cases, "--backend", backend, "--baselines"]
    alone = [str(programs / "ulpgate-kernel-alone"), cases, backend]
    whole([ulpgate, "baseline", "update", *flags, folder], "added")
    contenders: dict[str, Callable[[], Cost]] = {
        "first run": lambda: whole([ulpgate, "run", *flags, f"{folder}/none"], " new"),
        "unchanged run": lambda: whole([ulpgate, "run", *flags, folder, "--strict"], " same"),
        "warm PyTorch": lambda: self_timed([sys.executable, str(HERE / "torch_check.py"), cases]),
        "pytest": lambda: under_pytest(cases),
        "kernel alone": lambda: self_timed(alone),
    }
    return in_turn(contenders, rounds)


def print_python(programs: Path, rounds: int) -> None:
    cases = str(HERE / "workloads" / "small-1000.json")
    run = [str(programs / "ulpgate"), "run", cases, "--backend", "torch"]
    ours, peer = in_turn(
        {"run": lambda: whole(run, "1,000 pass"), "pytest": lambda: under_pytest(cases)}, rounds
    ).values()
    printed = measure([sys.executable, str(HERE / "small_checks.py")], {})[1]
    built_in, traced, usual = map(float, printed.split())
    print("| Python | cost | peer | ratio | target |\n|---|--:|--:|--:|--:|")
    print(f"| a built-in op, 32³ matmul | {built_in:.2f} ms | | | 1 ms |")
    print(
        f"| a traced reference, add + RMSNorm of 4 × 256 | {traced:.2f} ms | {usual:.2f} ms "
        f"| {traced / usual:.1f} | 5 ms |"
    )
    for name, own, theirs in (("CPU", ours.cpu, peer.cpu), ("wall", ours.wall, peer.wall)):
        print(
            f"| small-1000 on `torch`, {name} | {own:.2f} s | {theirs:.2f} s "
            f"| {own / theirs:.2f} | 2 |"
        )


def print_costs(results: dict[str, dict[str, Cost]]) -> None:
    names = list(next(iter(results.values())))
    print(f"| CPU s / wall s / peak MB | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for workload, costs in results.items():
        cells = (f"{c.cpu:.3g} / {c.wall:.3g} / {c.megabytes:,.0f}" for c in costs.values())
        print(f"| {workload} | {' | '.join(cells)} |")


def print_ratios(results: dict[str, dict[str, Cost]]) -> None:
    print("| workload | run | peer | CPU | target | wall | memory | CPU, of the kernel alone |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for workload, costs in results.items():
        peer, *limits = TARGETS[workload]
        for run, limit in zip(("first run", "unchanged run"), limits, strict=True):
            cpu, wall, memory = (a / b for a, b in zip(costs[run], costs[peer], strict=True))
            target = f"{limit}{', missed' if cpu > limit else ''}" if limit else ""
            print(
                f"| {workload} | {run} | {peer} | {cpu:.3g} "
                f"| {target} | {wall:.2g} | {memory:.2g} "
                f"| {costs[run].cpu / costs['kernel alone'].cpu:.1f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("workloads", nargs="*", choices=[*TARGETS, "python"], help="default: all")
    arguments = parser.parse_args()
    results = {}
    chosen = arguments.workloads or [*TARGETS, "python"]
    for workload in filter(TARGETS.__contains__, chosen):
        print(f"measuring {workload}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            results[workload] = medians(arguments.programs, workload, arguments.rounds, folder)
    for table in (print_costs, print_ratios) if results else ():
        table(results)
        print()
    if "python" in chosen:
        print_python(arguments.programs, arguments.rounds)


if __name__ == "__main__":
    main()
