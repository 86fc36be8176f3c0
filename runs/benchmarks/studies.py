"""What a study costs beyond its training, and whether it survives being disturbed.

A tiny trial trains iris for 30 passes; its overhead is the wall time of the runner, with a commit
to disk after each trial, less the training seconds, and memory is the peak up to the last commit.
With --long come a study of over a minute on one job and on two, as whole commands, and the identity
of trials.csv, less its seconds, however that study's small sibling is run: on two jobs, on Dask
with every worker replaced midway, and killed at random moments.
"""

import random
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
from disruptions import Cluster, stored_trials, wait_until, without_timings

from evoann.study.plan import make_plan
from evoann.study.record import read_record
from evoann.study.runner import run_plan
from evoann.study.specification import parse_study
from evoann.study.store import Store

COMPARE = [*measure.EVOANN, "compare"]


def tiny_trials(work: Path, counts: list[int]) -> None:
    rows = []
    for count in counts:
        study = {"data": "iris", "learners": ["hill-climb", "adam"], "hidden": 2, "budget": 30}
        (folder := work / f"tiny-{count}").mkdir()
        start = time.perf_counter()
        store = Store(folder, create=True)
        run_plan(make_plan(parse_study(study | {"repeats": count // 2})), store)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        overhead = 1000 * (seconds - read_record(store).trials["seconds"].sum()) / count
        rows.append(
            {"trials": count, "seconds": seconds, "peak megabytes": peak}
            | {"overhead, ms a trial": overhead}
        )
    measure.print_table("Tiny trials on one job", rows[1:])  # The first only warms up.


def speed_up(work: Path, repeats: int) -> None:
    command = [*COMPARE, "digits", "--budget", 10_000, "--repeats", repeats]
    one, two = (
        measure.run_process([*command, "--jobs", jobs, "--out", work / f"jobs-{jobs}"]).seconds
        for jobs in (1, 2)
    )
    row = {"trials": 5 * repeats, "one job, s": one, "two jobs, s": two}
    measure.print_table("Two jobs against one", [row | {"ratio": one / two}])


def identity(work: Path, repeats: int, kills: int) -> None:
    def command(name: str, *flags: str) -> list[str]:
        study = ["wine", "diabetes", "--repeats", str(repeats), "--budget", "10000"]
        return [*COMPARE, *study, "--out", str(work / name), *flags]

    def started(name: str, *flags: str) -> subprocess.Popen:
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command(name, *flags), stdout=quiet, stderr=quiet)

    measure.run_process(command("one job", "--jobs", "1"))
    measure.run_process(command("two jobs", "--jobs", "2"))
    with Cluster(work / "cluster") as cluster:
        measure.run_process(command("Dask", "--scheduler", cluster.address))
        with started("Dask, workers replaced", "--scheduler", cluster.address):
            wait_until(lambda: stored_trials(work / "Dask, workers replaced") >= 2 * repeats)
            cluster.replace_workers()
    rng = random.Random(0)
    for trials in sorted(rng.sample(range(8 * repeats), kills)):
        with started("kill -9", "--jobs", "2") as process:
            wait_until(lambda trials=trials: stored_trials(work / "kill -9") >= trials)
            time.sleep(rng.uniform(0, 0.2))
            process.kill()
    measure.run_process(command("kill -9"))

    expected, rows = without_timings(work / "one job"), []
    for name in ("two jobs", "Dask", "Dask, workers replaced", "kill -9"):
        trials = without_timings(work / name)
        same = trials.equals(expected)
        rows.append({"run": name, "trials": len(trials), "the same as on one job": same})
    measure.print_table(f"trials.csv, less its seconds ({kills} kills)", rows)


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--long", action="store_true", help="five minutes more; needs Dask")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        tiny_trials(Path(temporary), [2, 4, 40] if args.quick else [2, 200, 2000])
        if args.long:
            speed_up(Path(temporary), 1 if args.quick else 30)
            identity(Path(temporary), *((3, 2) if args.quick else (20, 8)))
    measure.print_machine()
