"""A study's plots as methods. Each picks its contests, and imports matplotlib, when it is used."""

from collections.abc import Callable
from functools import wraps
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from evoann.comparison.contests import Contest, Where, featured, matching_contests
from evoann.study.record import StudyRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _first(contests: list[Contest]) -> Contest:
    return featured(contests)[0]


def _of_first_dataset(contests: list[Contest]) -> list[Contest]:
    return [contest for contest in contests if contest.dataset == contests[0].dataset]


class _Plot:
    """The function of the same name in `module`, given what `pick` takes of the contests."""

    def __init__(self, module: str, pick: Callable[[list[Contest]], object] = _first) -> None:
        self.module, self.pick = module, pick

    def __set_name__(self, owner: type, name: str) -> None:
        self.path = f"{__package__}.{self.module}:{name}"

    def __get__(self, plots: Any, owner: type) -> Callable[..., "Figure"]:
        from evoann.plotting.style import fit_fonts

        draw = resolve_name(self.path)

        @wraps(draw)
        def plot(*, dataset: str | None = None, where: Where | None = None, **options: Any) -> Any:
            figure = draw(self.pick(matching_contests(plots.record, dataset, where)), **options)
            fit_fonts(options.get("ax") or figure)  # The caller may save it in any way.
            return figure

        del plot.__wrapped__  # Its first parameter is no part of this signature.
        return plot


class Plots:
    """Every plot takes `ax`, and picks its trials with `dataset` and `where={"hidden": 16}`.

    By default it shows the first data set, under the last value of each shared condition.
    """

    def __init__(self, record: StudyRecord) -> None:
        self.record = record

    plot_answers = _Plot("overview", featured)
    plot_curves = _Plot("curves", featured)
    plot_generations = _Plot("populations")
    plot_diversity = _Plot("populations")
    plot_scores = _Plot("scores")
    plot_differences = _Plot("scores")
    plot_ranks = _Plot("ranks", list)
    plot_cost_to_target = _Plot("targets")
    plot_sweep = _Plot("sweeps", _of_first_dataset)
    plot_learning_curves = _Plot("sweeps", _of_first_dataset)
    plot_confusion = _Plot("predictions")
    plot_residuals = _Plot("predictions")
    plot_forecast = _Plot("predictions")
    plot_champion = _Plot("growth")
    plot_species = _Plot("growth")
    plot_sizes = _Plot("growth")
