"""Run the benchmark topics, each in its own process, and print their tables as one document.

A topic is any script in this folder that can be run. The peers come with the `benchmark` extra.
Run it on an idle machine.
"""

import subprocess
import sys
import time
from pathlib import Path

import measure


def topics() -> dict[str, Path]:
    scripts = sorted(Path(__file__).parent.glob("*.py"))
    runnable = [path for path in scripts if '"__main__"' in path.read_text(encoding="utf-8")]
    return {path.stem: path for path in runnable if path.stem != "all"}


def run_topic(script: Path, options: list[str]) -> dict[str, object]:
    print(f"\n## {script.stem}", flush=True)
    start = time.perf_counter()
    done = subprocess.run([sys.executable, script, *options], stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return {
        "topic": script.stem,
        "seconds": time.perf_counter() - start,
        "ran": "**failed**" if done.returncode else "yes",
    }


def main() -> None:
    scripts = topics()
    parser = measure.parser(__doc__)
    parser.add_argument("topics", nargs="*", help=f"by default all of: {', '.join(scripts)}")
    args = parser.parse_args()
    if unknown := [name for name in args.topics if name not in scripts]:
        parser.error(f"no topic {unknown[0]!r}; choose from {', '.join(scripts)}")
    options = ["--data", str(args.data), *(["--quick"] if args.quick else [])]
    rows = [run_topic(scripts[name], options) for name in args.topics or scripts]
    print("\n## Summary")
    measure.print_table("Topics", rows)
    sys.exit(any(row["ran"] != "yes" for row in rows))


if __name__ == "__main__":
    main()
