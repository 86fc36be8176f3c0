"""`evoann.fit`: one learner, one problem, one model."""

import os
from collections.abc import Iterable
from typing import Any

from evoann.control.sources import is_task
from evoann.learners.plugins import load_plugins
from evoann.tables.fit import fit_table


def fit(
    data: Any, *, tune: int = 1, plugins: Iterable[str | os.PathLike[str]] = (), **settings: Any
) -> Any:
    """Train one network on a table or a control task, score it afresh, and save it as `out`.

    The keywords are the command's flags, with `n_jobs` for `--jobs`. Validation rows choose among
    the values in `space`, such as {"hidden": [4, 16]}, and among `tune` of the learner's settings.
    The result has the `scores`, the fitted `estimator`, and `show()` to print as the command does.
    """
    load_plugins(plugins)
    if is_task(data):
        from evoann.control.fit import fit_policy

        return fit_policy(data, tries=tune, **settings)
    return fit_table(data, tries=tune, **settings)
