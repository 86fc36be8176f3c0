"""The plots of `Results`. Each imports matplotlib only when it is called."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Literal, ParamSpec, cast

import pandas as pd

from evoann.comparison.contests import Contest, Where, featured, matching_contests
from evoann.comparison.measures import Question
from evoann.comparison.report import Report
from evoann.comparison.targets import Target
from evoann.study.record import StudyRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")

_SHARED_PARAMETERS = {
    "question": """{"score", "passes", "seconds"}, default "score"
    The score, or the cost to the target in the problem's unit or in CPU seconds.""",
    "learner": """str, optional
    By default, the learner with the best score.""",
    "dataset": """str, optional
    The data set to show. A plot of a single one shows the first by default.""",
    "where": """dict, optional
    Values of swept settings, such as ``{"hidden": 16}``. By default, the last of each.""",
    "ax": """matplotlib.axes.Axes, optional
    The axes to draw on. A plot with several panels then draws only its first.""",
}


def _plot(method: Callable[P, Figure]) -> Callable[P, Figure]:
    """Add what all plots share: the fonts that a user's names need, and parts of the docstring."""

    @wraps(method)
    def plot(*arguments: P.args, **keywords: P.kwargs) -> Figure:
        from evoann.plotting.style import fit_fonts

        figure, ax = method(*arguments, **keywords), keywords.get("ax")
        fit_fonts(cast("Axes | None", ax) or figure)
        return figure

    head, heading, examples = (inspect.getdoc(method) or "").partition("\n\nExamples\n")
    if "\nParameters\n" not in head:
        head += "\n\nParameters\n----------"
    for name in inspect.signature(method).parameters:
        if name in _SHARED_PARAMETERS and f"\n{name} : " not in head:
            head += f"\n{name} : {_SHARED_PARAMETERS[name]}"
    plot.__doc__ = f"{head}\n\nReturns\n-------\nmatplotlib.figure.Figure{heading}{examples}"
    return plot


class Plots:
    def __init__(self, record: StudyRecord) -> None:
        self.record = record

    @cached_property
    def _report(self) -> Report:
        return Report(self.record)

    @_plot
    def plot_answers(self, *, dataset: str | None = None, where: Where | None = None) -> Figure:
        """Plot each problem's answers on score, cost and seconds, with 95% intervals.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_answers()
        """
        from evoann.comparison.plots import overview

        return overview.draw_answers(featured(self._matching(dataset, where)))

    @_plot
    def plot_curves(
        self,
        *,
        error: str | None = None,
        against: str | None = None,
        show: str = "loss",
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot each learner's median loss against cost, in a band of the middle half.

        A dashed line marks the target, and a dot the weights that validation picked. By default
        there is a panel for training and for validation, against cost and against seconds, for each
        data set.

        Parameters
        ----------
        error : {"train", "validation"}, optional
            Show only this curve.
        against : {"cost", "seconds", "generations"}, optional
            Show only this x axis. "passes" means cost; "epochs" and "steps" mean generations.
        show : str, default "loss"
            "accuracy" in a classification, or "episode_length" in a control task.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_curves(error="validation", against="cost")
        """
        from evoann.comparison.plots import curves

        contests = featured(self._matching(dataset, where))
        return curves.draw_curves(contests, curves.chosen_views(contests, error, against, show), ax)

    @_plot
    def plot_cost_to_target(
        self,
        *,
        target: float | None = None,
        against: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the share of each learner's trials that have reached the target, by cost.

        Parameters
        ----------
        target : float, optional
            A training loss to reach. By default, the target of the answer.
        against : {"cost", "seconds"}, optional
            Show only this x axis.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_cost_to_target()
        """
        from evoann.comparison.plots import curves

        level = None if target is None else Target(train_loss=target)
        return curves.draw_race([self._contest(dataset, where)], against, level, ax)

    @_plot
    def plot_cost_ratios(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot evolution's cost over the gradients' cost, for easy and hard targets.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_cost_ratios()
        """
        from evoann.comparison.plots import curves

        return curves.draw_cost_ratios(self._contest(dataset, where), ax)

    @_plot
    def plot_scores(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot each repeat's score as a dot, with the best learner on top.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_scores()
        """
        from evoann.comparison.plots import scores

        return scores.draw_scores(self._contest(dataset, where), ax)

    @_plot
    def plot_differences(
        self,
        *,
        question: Question = "score",
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the best learner's lead over each other one, with its 95% interval.

        A dot is filled if the lead is clear after the correction for the number of pairs.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_differences(question="passes")
        """
        from evoann.comparison.plots import scores

        return scores.draw_differences(self._contest(dataset, where), question, ax)

    @_plot
    def plot_ranks(
        self,
        *,
        question: Question = "score",
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot mean ranks over several problems. A bar joins learners that do not differ.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare(
        ...     ["iris", "wine"], learners=["ga", "adam"], budget=60, repeats=2
        ... )
        >>> figure = results.plot_ranks()
        """
        from evoann.comparison.plots import overview

        return overview.draw_ranking(self._matching(dataset, where), question, ax)

    @_plot
    def plot_profiles(self, *, dataset: str | None = None, where: Where | None = None) -> Figure:
        """Plot interquartile means and performance profiles over several control tasks.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare(
        ...     ["CartPole-v1", "Acrobot-v1"], learners=["es"], budget=50_000, repeats=2
        ... )
        >>> figure = results.plot_profiles()
        """
        from evoann.comparison.plots import overview

        return overview.draw_profiles(featured(self._matching(dataset, where)))

    @_plot
    def plot_sweep(
        self,
        *,
        setting: str | tuple[str, str] | None = None,
        show: Literal["score", "error", "seconds"] = "score",
        method: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot a result against one swept setting, or as a heat map against two.

        Other swept settings are pooled, unless `where` fixes them.

        Parameters
        ----------
        setting : str or pair of str, optional
            By default, the first setting that was swept.
        show : {"score", "error", "seconds"}, default "score"
            The mean score, the median final training loss, or the median CPU seconds.
        method : str, optional
            The learner whose heat map is drawn. By default, the first that was swept.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare(
        ...     "iris", learners=["adam"], budget=30, repeats=2, sweep={"hidden": [2, 8]}
        ... )
        >>> figure = results.plot_sweep(setting="hidden")
        """
        from evoann.comparison.plots import sweeps

        contests = self._conditions(dataset, where)
        return sweeps.draw_sweep(contests, setting=setting, show=show, method=method, ax=ax)

    @_plot
    def plot_learning_curves(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot the training and validation scores of a sweep over `train_fraction`.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare(
        ...     "iris", learners=["adam"], budget=30, repeats=2, sweep={"train_fraction": [0.5, 1]}
        ... )
        >>> figure = results.plot_learning_curves()
        """
        from evoann.comparison.plots.looks import legend_of
        from evoann.tables.plots import draw_learning_curves

        contests = self._conditions(dataset, where)
        trials = pd.concat([contest.trained for contest in contests])
        return draw_learning_curves(trials, legend_of(contests), ax)

    @_plot
    def plot_generations(
        self,
        *,
        learner: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the best, mean and worst loss of a population, by generation.

        Parameters
        ----------
        learner : str, optional
            By default, the first learner that has a population.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_generations(learner="ga")
        """
        from evoann.comparison.plots import populations

        return populations.draw_generations(self._contest(dataset, where), learner, ax)

    @_plot
    def plot_diversity(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot the spread of each population's genes against cost.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_diversity()
        """
        from evoann.comparison.plots import populations

        return populations.draw_diversity(self._contest(dataset, where), ax)

    @_plot
    def plot_confusion(
        self,
        *,
        learner: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot test rows by true and predicted class, summed over the repeats.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("iris", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_confusion(learner="adam")
        """
        from evoann.comparison.plots import scores

        return scores.draw_predictions(self._contest(dataset, where), "confusion", learner, ax=ax)

    @_plot
    def plot_residuals(
        self,
        *,
        learner: str | None = None,
        target: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the truth minus the prediction on test rows, against the prediction.

        Parameters
        ----------
        target : str, optional
            Which predicted column to show, if there are several. By default, the first.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("diabetes", learners=["ga", "adam"], budget=60, repeats=2)
        >>> figure = results.plot_residuals()
        """
        from evoann.comparison.plots import scores

        return scores.draw_predictions(
            self._contest(dataset, where), "residuals", learner, target, ax
        )

    @_plot
    def plot_forecast(
        self,
        *,
        learner: str | None = None,
        target: str | None = None,
        dataset: str | None = None,
        where: Where | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the latest test rows of a series, with the forecasts of them.

        Parameters
        ----------
        target : str, optional
            Which predicted column to show, if there are several. By default, the first.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("mackey-glass", learners=["adam"], budget=30, repeats=1)
        >>> figure = results.plot_forecast()
        """
        from evoann.comparison.plots import scores

        return scores.draw_predictions(
            self._contest(dataset, where), "forecast", learner, target, ax
        )

    @_plot
    def plot_champion(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw the best network that `neat` grew.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("xor", learners=["neat"], budget=600, repeats=1)
        >>> figure = results.plot_champion()
        """
        from evoann.comparison.plots import populations

        return populations.draw_champion(self._contest(dataset, where), ax)

    @_plot
    def plot_species(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot the size of each species by generation, in the run that grew the champion.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("xor", learners=["neat"], budget=600, repeats=1)
        >>> figure = results.plot_species()
        """
        from evoann.comparison.plots import populations

        return populations.draw_species(self._contest(dataset, where), ax)

    @_plot
    def plot_sizes(
        self, *, dataset: str | None = None, where: Where | None = None, ax: Axes | None = None
    ) -> Figure:
        """Plot each trial's loss against its number of links, where `neat` took part.

        Examples
        --------
        >>> import evoann
        >>> results = evoann.compare("xor", learners=["neat"], budget=600, repeats=1)
        >>> figure = results.plot_sizes()
        """
        from evoann.comparison.plots import populations

        return populations.draw_sizes(self._contest(dataset, where), ax)

    def _matching(self, dataset: str | None, where: Where | None) -> list[Contest]:
        return matching_contests(self._report.contests, dataset, where)

    def _conditions(self, dataset: str | None, where: Where | None) -> list[Contest]:
        """The matching contests of one data set, which is the first unless one is named."""
        found = self._matching(dataset, where)
        return [contest for contest in found if contest.dataset == found[0].dataset]

    def _contest(self, dataset: str | None, where: Where | None) -> Contest:
        return self._conditions(dataset, where)[-1]
