"""`evoann play`: one episode of a saved policy, as an animation."""

from pathlib import Path

import evoann
from evoann.cli.options import JsonFlag, SeedFlag
from evoann.cli.output import print_json, show_note


def play(
    policy: Path,
    /,
    *,
    out: Path,
    task: str | None = None,
    seed: SeedFlag = 0,
    json: JsonFlag = False,
) -> None:
    """Write one episode of a saved policy, or its first 1,000 steps, as an animated GIF.

    Parameters
    ----------
    policy
        A file from fit on a control task, or from Policy.save.
    out
        The GIF file to write.
    task
        A built-in task or a Gymnasium id. By default it is the task that the policy was trained
        on, with the same options.
    """
    played = evoann.play(policy, out, task=task, seed=seed)
    if json:
        print_json(
            {"file": out, "task": played.task, "steps": played.steps, "return": played.total}
        )
    show_note(f"Wrote {out}: a return of {played.total:,.1f} in {played.steps:,} steps.")
