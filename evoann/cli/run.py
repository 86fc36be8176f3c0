"""evoann run"""

from pathlib import Path

from evoann.cli.studies import Running, RunningFlags, run_study


def run(study: Path, /, *, running: RunningFlags = None) -> None:
    """Run the study that a TOML file describes, or what is missing of it.

    Parameters
    ----------
    study
        The study file. Paths in it start from its own folder.
    """
    run_study(study, running or Running())
