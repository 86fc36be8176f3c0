"""`evoann.fit`: one learner, one problem, one model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from evoann.docstrings import documented
from evoann.errors import InputError
from evoann.learners import Learner, resolve_learner
from evoann.learners.plugins import load_plugins
from evoann.plotting.text import counted, number, one_line
from evoann.settings import picked
from evoann.storage.archive import write_archive
from evoann.storage.folders import check_file, refuse_inputs
from evoann.storage.loading import model_of
from evoann.study.kinds import PROBLEM_SETTINGS, kind_of, own_settings, refuse_unused
from evoann.study.specification import Design
from evoann.training import tuning
from evoann.training.description import Unit
from evoann.training.driver import seed_of
from evoann.training.experiment import Assessment, Experiment, Repeat, Run
from evoann.training.stopping import Stopping

if TYPE_CHECKING:
    from evoann import keywords

Location = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `fit` returns, for every kind of problem.

    Attributes
    ----------
    estimator : object
        The trained model, ready to use: a scikit-learn estimator for a table, a `Policy` for a
        control task, an object with `state_dict()` for a PyTorch module, and one with the best
        point `x` for a function.
    scores : DataFrame
        A row for each set of cases that the model was scored on, such as "training",
        "validation" and "test".
    history : DataFrame
        The learning curves, against cost and seconds.
    search : DataFrame
        A row for each candidate setting that was tried, with its loss, cost and seconds.

    Examples
    --------
    >>> import evoann
    >>> result = evoann.fit("iris", learner="adam", budget=100)
    >>> list(result.scores.index)
    ['training', 'validation', 'test']
    """

    _assessment: Assessment
    _experiment: Experiment
    _unit: Unit
    search: pd.DataFrame = field(kw_only=True)

    @cached_property
    def estimator(self) -> Any:
        return self._experiment.estimator(self.model)

    @property
    def model(self) -> Any:
        """The plain data inside `estimator`, as a model file holds it."""
        return self._assessment.model

    def _fitted(self) -> Any:
        """As on an estimator, so that `predict` and `export` take a result too."""
        return model_of(self.estimator)

    @property
    def scores(self) -> pd.DataFrame:
        return self._assessment.scores

    @property
    def history(self) -> pd.DataFrame:
        return self.model.history

    def to_dict(self) -> dict[str, Any]:
        """Return the scores and the facts of training, as ``evoann fit --json`` prints them."""
        return self._assessment.facts | {"search": self.search.to_dict("records")}

    def show(self) -> None:
        """Print the scores, as the command does."""
        from evoann.plotting.terminal import show_table

        if len(self.search) > 1:
            search = self.search.copy()
            if "hidden" in search:
                search["hidden"] = search["hidden"].map(_layers_text)
            show_table(search.rename(columns=lambda name: name.replace("_", " ")), "Candidates")
        print(self, end="\n\n")
        for paragraph in self._assessment.paragraphs:
            if isinstance(paragraph, str):
                print(paragraph)
            else:
                show_table(paragraph[1], paragraph[0])

    def __repr__(self) -> str:
        facts = self.model.training
        cost = counted(facts["cost"], self._unit.one, self._unit.many)
        return (
            f"{one_line(facts['learner'])} trained {self._assessment.subject} with {cost} in "
            f"{number(facts['seconds'], 2)} s. Reason for stopping: {facts['stop_reason']}."
        )


@documented(Stopping, *PROBLEM_SETTINGS, without=["score"])
def fit(
    data: Any,
    *,
    learner: str | Learner | None = None,
    out: Location | None = None,
    space: Mapping[str, Sequence[Any]] | None = None,
    tune: int = 1,
    checkpoint: Location | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: bool = False,
    plugins: Iterable[Location] = (),
    **settings: Unpack["keywords.Fit"],
) -> Result:
    """Train one model on any problem, and score it on cases that training never saw.

    Each kind of problem takes some of the settings below. One that does not apply is refused.

    Parameters
    ----------
    data : object
        A table (a DataFrame, a file, a built-in name such as "iris", or a pair ``(X, y)``), a
        control task (a name such as "CartPole-v1", or a function that makes an environment), a
        `Function`, a `TorchProblem`, or a `Problem` of your own.
    learner : str or Learner, optional
        A name such as "es" or "adam", or an instance from `evoann.learners`. The default is "cma"
        for a function or a problem of your own, and "es" otherwise.
    out : str or path, optional
        A file to save the model as.
    space : dict of lists, optional
        Values to choose among by their validation loss: of "hidden", or of the learner's settings,
        such as ``{"hidden": [4, 16], "population": [32, 64]}``. Every combination is trained.
    tune : int, default 1
        How many combinations of the learner's other settings to try, starting with its defaults.
    checkpoint : str or path, optional
        A file that training is saved to as it goes, and resumes from if it exists.
    seed : int, default 0
        The same seed gives the same model.
    n_jobs : int, default -1
        How many cores to use. -1 uses all of them. It does not change the model.
    progress : bool, default False
        Whether to show a progress bar.
    plugins : list of paths, default ()
        Python files to run first, which register learners or operators.

    Returns
    -------
    Result
        With the `scores`, the fitted `estimator`, and `show()`.

    Examples
    --------
    >>> import evoann
    >>> result = evoann.fit("iris", learner="adam", hidden=8, budget=300)
    >>> bool(result.scores.loc["test", "accuracy"] > 0.8)
    True
    """
    load_plugins(plugins)
    kind = kind_of(data)
    name, chosen = kind.name_of(data), resolve_learner(learner or kind.default_learner)
    space, seed = _search_space(space or {}, chosen), seed_of(seed, "seed")
    tune = Design(tune=tune).tune
    if "score" in settings:
        raise InputError("score is for comparisons. fit reports every score, so leave it out.")
    refuse_unused([*settings, *space.keys() & {"hidden"}], {name: kind}, Stopping)
    stopping = picked(Stopping, settings)
    _check_outputs(out, checkpoint, data, len(tuning.fit_candidates(chosen, space, tune, seed)))
    experiment = kind.load(data, name, own_settings(kind, settings), {})
    candidates = tuning.fit_candidates(chosen, space, tune, seed, experiment.tuning_space(chosen))
    run = Run(chosen, stopping, Repeat.single(seed), n_jobs=n_jobs)
    for candidate in candidates:
        experiment.check(tuning.applied(run, candidate), is_tuned=len(candidates) > 1)
    trained, search = tuning.tune(
        lambda one: experiment.train(one, (), progress, checkpoint), run, candidates
    )
    assessment = experiment.assess(trained, run)
    if out:
        write_archive(assessment.model.to_archive(), out)
    assert trained.fit is not None
    return Result(assessment, experiment, trained.fit.unit, search=search)


def _search_space(space: Mapping[str, Any], learner: Learner) -> dict[str, list[Any]]:
    """A list of values for each setting. As in a study, a name may begin with its learner's."""
    lists = {}
    for name, values in space.items():
        is_one = isinstance(values, str | Mapping) or not isinstance(values, Iterable)
        if not (listed := [values] if is_one else list(values)):
            raise InputError(f"space gives {name} no values. List some, or remove it.")
        lists[name.removeprefix(f"{learner.name}.")] = listed
    return lists


def _check_outputs(
    out: Location | None, checkpoint: Location | None, data: Any, n_candidates: int
) -> None:
    if checkpoint and n_candidates > 1:
        raise InputError(
            "--checkpoint saves a single run, but several candidates would be trained. Give one "
            "value for each setting, and leave out --tune."
        )
    if checkpoint and out and Path(checkpoint).resolve() == Path(out).resolve():
        raise InputError("--checkpoint and --out name the same file. Give each its own.")
    refuse_inputs([checkpoint], [data])
    if out:
        check_file(Path(out), "model", [data])


def _layers_text(hidden: Any) -> str:
    """Hidden layers as `--hidden` takes them, such as 16,8."""
    return ",".join(map(str, hidden if isinstance(hidden, tuple | list) else [hidden])) or "0"
