"""What every benchmark script shares: its arguments, timing, peak memory and tables."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, TypeVar

from evoann.study.environment import processor_name

T = TypeVar("T")

EVOANN = (sys.executable, "-m", "evoann")

# Idle BLAS and OpenMP threads spin for a while, and would slow whatever is timed next.
_SETTLE_SECONDS = 0.1

# A child's peak memory starts from its parent's, so a bare interpreter launches the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of `--data` and `--quick`, for a script that adds arguments of its own."""
    shared = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared.add_argument(
        "--data", type=Path, required=True, help="the folder that holds proben1/, tables/, ..."
    )
    shared.add_argument(
        "--quick", action="store_true", help="only check that it runs; the figures mean nothing"
    )
    return shared


def arguments(description: str | None) -> argparse.Namespace:
    """Parse `--data` (a Path) and `--quick`."""
    return parser(description).parse_args()


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """Return the wall seconds of one call, and its result."""
    time.sleep(_SETTLE_SECONDS)
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _interleave(
    calls: Mapping[str, Callable], repeats: int, warm_up: bool, figure: Callable[..., float]
) -> dict[str, float]:
    if warm_up:
        for call in calls.values():
            call()
    rounds = [[figure(*timed(call)) for call in calls.values()] for _ in range(repeats)]
    return dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def median_seconds(
    calls: Mapping[str, Callable[[], object]], repeats: int = 3, warm_up: bool = True
) -> dict[str, float]:
    """Run each call once untimed, then time them in turn, so that drift hits all alike."""
    return _interleave(calls, repeats, warm_up, lambda seconds, _: seconds)


def median_rates(
    calls: Mapping[str, Callable[[], float]], repeats: int = 3, warm_up: bool = True
) -> dict[str, float]:
    """Like `median_seconds` for calls that return how much work they did: work per second."""
    return _interleave(calls, repeats, warm_up, lambda seconds, work: work / seconds)


def steady_rates(
    runs: Mapping[str, Callable[[int], float]], quick: bool, repeats: int = 3
) -> dict[str, float]:
    """Like `median_rates` for `run(steps)`. Each takes the steps that fill the same short time."""
    calls = {name: _lasting(0.01 if quick else 0.5, run) for name, run in runs.items()}
    return median_rates(calls, 1 if quick else repeats, warm_up=False)


def _lasting(seconds: float, run: Callable[[int], T]) -> Callable[[], T]:
    run(1)
    steps = 1
    while (took := timeit.timeit(partial(run, steps), number=1)) < seconds / 4:
        steps *= 4
    return partial(run, max(1, round(steps * seconds / took)))


def quickest(forms: Iterable[Callable[..., T]], *inputs: object) -> Callable[..., T]:
    """Return the fastest of several ways to compute one thing."""

    def least_seconds(form: Callable[..., T]) -> float:
        return min(timeit.repeat(partial(form, *inputs), number=1, repeat=3))

    return min(forms, key=least_seconds)


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def run_process(
    command: Iterable[object], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Usage:
    """Run a command, say `[*EVOANN, "inspect", "iris"]`: wall time, and its largest process."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words],
        cwd=cwd,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})},  # As once installed.
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def versus(ours: float, peers: Mapping[str, float], rates: bool = False) -> dict[str, object]:
    """Return a row's cells for seconds (or for rates); the ratio is how much faster we are."""
    fastest = (max if rates else min)(peers, key=peers.__getitem__)
    ratio = ours / peers[fastest] if rates else peers[fastest] / ours
    return {"evoann": ours, "fastest peer": fastest, "peer": peers[fastest], "ratio": ratio}


def _cell(value: object) -> str:
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        return "" if value is None else str(value)
    number = float(value)
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def print_table(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print rows as a Markdown table, with numbers to three digits and absent cells empty."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[_cell(row.get(column)) for column in columns] for row in rows]
    print(f"\n### {title}\n")
    for line in [columns, ["---"] * len(columns), *cells]:
        print(f"| {' | '.join(line)} |", flush=True)


def print_count(claim: str, held: list[bool]) -> None:
    """Print on how many problems a claim held."""
    print(f"\n{claim}: {sum(held)} of {len(held)}.")


def print_machine(*peers: str) -> None:
    """Print one line on the machine, and the versions of evoann and the named distributions."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("evoann", "numba", "numpy", *peers))
    print(
        f"\n{processor_name()}, {os.cpu_count()} cores, {platform.system()} "
        f"{platform.machine()}; Python {platform.python_version()}, {versions}."
    )
