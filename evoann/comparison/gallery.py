"""Which plots a study's page shows, and what it says under them. Nothing is drawn here."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, groupby, islice, product
from typing import Literal, NamedTuple

from evoann.comparison.contests import Contest, featured
from evoann.comparison.measures import Measure
from evoann.comparison.pictures import Drawing
from evoann.comparison.plots import growth, predictions, sweeps
from evoann.comparison.plots.curves import draw_curves, has_accuracy, views_of
from evoann.comparison.plots.looks import MOST_LINES
from evoann.comparison.plots.overview import draw_overview
from evoann.comparison.plots.populations import plot_diversity, plot_generations, populations
from evoann.comparison.plots.ranks import draw_ranks
from evoann.comparison.plots.scores import plot_differences, plot_scores
from evoann.comparison.plots.targets import plot_cost_to_target
from evoann.comparison.report import Report, Section
from evoann.plotting.text import counted

Extent = Literal["curves", "best", "all"]
"""The curves against cost; every kind of plot, but of those that show a single learner
only the best's; or everything."""

# A plot takes a tenth of a second, and nobody reads a thousand of them.
_ALL_PLOTS_UP_TO, _FEATURED_PLOTS_UP_TO, _CURVES_UP_TO = 2, 4, 24
_MOST_PANELS, _MOST_POPULATIONS = 16, 3


class Group(NamedTuple):
    heading: str
    caption: str
    drawings: Sequence[Drawing]
    small: bool = False


class Gallery:
    def __init__(self, report: Report) -> None:
        parts, chosen = report.parts, featured(report.contests)
        self.datasets = {x: list(own) for x, own in groupby(parts, lambda x: x.contest.dataset)}
        self.opening = [partial(draw_overview, chosen)] * (len(chosen) > 1)
        self.ranks = [partial(draw_ranks, report.record, y, x.topic) for x, y in report.overall]
        self.places: dict[Drawing, str] = dict.fromkeys([*self.opening, *self.ranks], "")
        """Every drawing, with the words that its file's name begins with."""
        self.groups: dict[str | Section, list[Group]] = {}
        """Those of each data set's sweeps, and of each section."""
        for name, own in self.datasets.items():
            self._add(name, name * (len(chosen) > 1), sweep_groups([x.contest for x in own]))
            for part in own:
                extent = _extent(len(parts), len(chosen), part.contest in chosen)
                groups = contest_groups(part.measures[0], extent) if extent else iter([])
                self._add(part, part.contest.title * (len(parts) > 1), groups)

    def _add(self, owner: str | Section, place: str, groups: Iterator[Group]) -> None:
        self.groups[owner] = list(groups)
        self.places |= {x: place for group in self.groups[owner] for x in group.drawings}


def _extent(contests: int, datasets: int, is_featured: bool) -> Extent | None:
    shown = datasets if is_featured else contests
    if shown <= _ALL_PLOTS_UP_TO:
        return "all"
    if is_featured and shown <= _FEATURED_PLOTS_UP_TO:
        return "best"
    return "curves" if is_featured or shown <= _CURVES_UP_TO else None


def contest_groups(score: Measure, extent: Extent) -> Iterator[Group]:
    contest = score.contest
    if len(contest.traced):
        yield _curves(contest, extent)
    if extent == "curves" or not contest.learners:
        return
    if score.scale.column != "solved" and not score.values.empty:
        yield _scores(score)
    if len(contest.traced):
        yield _cost_to_target(contest)
    ranked, most = predictions.best_first(score), 1 if extent == "best" else None
    if evolved := populations(contest, "population_mean"):
        labels = [label for label in ranked if label in evolved][: most or _MOST_POPULATIONS]
        drawings = [partial(plot_generations, contest, learner=label) for label in labels]
        drawings += [partial(plot_diversity, contest)] * bool(populations(contest, "diversity"))
        caption = "A population whose diversity has collapsed is no longer exploring."
        yield Group("Populations", caption, drawings)
    if len(growth.grown_trials(contest)):
        plots = (growth.plot_champion, growth.plot_species, growth.plot_sizes)
        caption = "The best-validated network that NEAT grew, and the species of its run. Faint "
        caption += "lines follow each run's champion. Sizes count only what reaches an output."
        yield Group("Grown networks", caption, [partial(plot, contest) for plot in plots])
    if predictions.is_forecast(contest):
        yield Group(
            "Forecasts",
            "The best network and the baselines on the latest test rows; of several series, "
            "the last.",
            [
                partial(predictions.plot_forecast, contest, target=x)
                for x in contest.info.targets[:4]
            ],
        )
    if contest.info.task:
        families = dict(zip(contest.trials["learner"], contest.trials["family"], strict=True))
        bests = {families[label]: label for label in reversed(ranked)}
        yield _predictions(contest, [label for label in ranked if label in bests.values()][:most])


def sweep_groups(contests: Sequence[Contest]) -> Iterator[Group]:
    """`contests` are those of one data set."""
    names = [name for name in contests[0].record.varied if sweeps.methods_with(contests, [name])]
    pooled = " The other swept settings are pooled." if len(names) > 1 else ""
    sweep = partial(sweeps.plot_sweep, contests)
    shown: tuple[sweeps.Shown, ...] = ("score", "seconds")
    if "train_fraction" in names and contests[0].info.task:
        caption = "Mean scores of the picked weights. A wide gap between the two is overfitting."
        yield Group("Learning curves", caption, [partial(sweeps.plot_learning_curves, contests)])
    for name in names:
        yield Group(
            f"Against {name}",
            f"Mean score and median time. Bands hold the middle half of the trials.{pooled}",
            [partial(sweep, setting=name, show=show) for show in shown],
        )
    for pair in combinations(names, 2):
        if methods := sweeps.methods_with(contests, pair):
            maps = islice(product(methods, shown), _MOST_PANELS)
            yield Group(
                f"Against {pair[0]} and {pair[1]}",
                "Mean score and median time. In each map, darker is better.",
                [partial(sweep, setting=pair, method=method, show=show) for method, show in maps],
            )


def _curves(contest: Contest, extent: Extent) -> Group:
    views = views_of([contest], ["cost"])
    if extent != "curves":
        views += [views[-1]._replace(against="seconds")]
    if extent == "all":
        views += [views[0]._replace(against="step")]
        views += views_of([contest], ["cost"], "accuracy") * has_accuracy(contest)
    caption = "Lines are medians over the repeats, and bands hold the middle half."
    caption += " A dot marks where the weights were picked." * contest.validates
    caption += f" {contest.info.unit.meaning}"
    if (count := contest.traced["learner"].nunique()) > MOST_LINES:
        caption += f" Of {count} learners, the best {MOST_LINES} across methods are drawn."
    return Group("Curves", caption, [partial(draw_curves, contest, view) for view in views])


def _scores(score: Measure) -> Group:
    caption = "Each dot is a repeat, and the bar is their mean."
    drawings = [partial(plot_scores, score.contest)]
    if any(lead.pairs > 1 for lead in score.pairs.values()):
        drawings.append(partial(plot_differences, score.contest))
        caption += (
            " A lead is measured on the same splits, and has its 95% interval. Its dot is filled"
            " if it is still clear once the number of comparisons is allowed for."
        )
    return Group("Held-out scores", caption, drawings)


def _cost_to_target(contest: Contest) -> Group:
    if contest.races_to_solve:
        heading = "Cost to solve"
        caption = "Each line rises as a learner's trials solve the problem."
    else:
        heading = "Cost to the target"
        caption = (
            f"Each repeat's target is a {contest.judged_name} just short of the weaker family's "
            "best, and at least halfway to the better one's."
        )
    caption += " A line that ends below 100% has trials that missed."
    axes = ("cost", "seconds")
    return Group(heading, caption, [partial(plot_cost_to_target, contest, against=x) for x in axes])


def _predictions(contest: Contest, labels: list[str]) -> Group:
    repeats = counted(min(contest.finished["repeat"].nunique(), predictions.MOST_REPEATS), "repeat")
    rows = "Training rows" if contest.info.scheme == "training" else "Test rows"
    key, tested = contest.finished[["key", "n_test"]].iloc[0]
    if len(contest.record.predictions(key)) < tested:
        rows = f"A sample of the {rows.lower()}"
    if len(labels) < len(contest.learners):
        rows += " for the best learner" + " of each family" * (len(labels) > 1)
    if contest.info.task == "classification":
        drawings = [partial(predictions.plot_confusion, contest, learner=x) for x in labels]
        caption = f"{rows}, summed over {repeats}. Shading is the share of the true class."
        small = len(contest.info.classes) <= predictions.FEW_CLASSES
        return Group("Confusion matrices", caption, drawings, small)
    shown = islice(product(labels, contest.info.targets), _MOST_PANELS)
    drawings = [partial(predictions.plot_residuals, contest, learner=x, target=y) for x, y in shown]
    caption = f"{rows}, from {repeats}. A residual is the truth less the prediction."
    return Group("Residuals", caption, drawings, small=True)
