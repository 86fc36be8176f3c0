"""Which plots a study's page shows, and what it says under them.

Figures come from generators, so that a large study holds one in memory at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from typing import Literal

from matplotlib.figure import Figure

from evoann.comparison.contests import Contest
from evoann.comparison.measures import Measure
from evoann.comparison.plots import (
    curves,
    growth,
    populations,
    predictions,
    scores,
    sweeps,
    targets,
)
from evoann.comparison.plots.looks import MOST_LINES
from evoann.plotting.text import counted

Extent = Literal["curves", "best", "all"]
"""The curves against cost; every kind of plot, but of those that show a single learner
only the best's; or everything."""

_MOST_PANELS = 16
_MOST_POPULATIONS = 3


@dataclass(frozen=True)
class Group:
    heading: str
    caption: str
    figures: Iterable[Figure]
    small: bool = False


def contest_groups(score: Measure, extent: Extent) -> Iterator[Group]:
    contest, complete = score.contest, extent != "curves"
    if len(contest.traced):
        yield _curves(contest, extent)
    if not complete or not contest.learners:
        return
    if score.scale.column != "solved" and not score.values.empty:
        yield _scores(score)
    if len(contest.traced):
        yield _cost_to_target(contest)
    ranked, most = predictions.best_first(score), 1 if extent == "best" else None
    if evolved := populations.populations(contest, "population_mean"):
        yield _populations(contest, [label for label in ranked if label in evolved][:most])
    if len(growth.grown_trials(contest)):
        drawings = (growth.draw_champion, growth.draw_species, growth.draw_sizes)
        caption = "The best-validated network that NEAT grew, and the species of its run. Faint "
        caption += "lines follow each run's champion. Sizes count only what reaches an output."
        yield Group("Grown networks", caption, (draw(contest) for draw in drawings))
    if predictions.is_forecast(contest):
        yield _forecasts(contest, ranked[0])
    if contest.info.task:
        families = dict(zip(contest.trials["learner"], contest.trials["family"], strict=True))
        bests = {families[label]: label for label in reversed(ranked)}
        yield _predictions(contest, [label for label in ranked if label in bests.values()][:most])


def sweep_groups(contests: Sequence[Contest]) -> Iterator[Group]:
    """`contests` are those of one data set."""
    names = [name for name in contests[0].record.varied if sweeps.methods_with(contests, [name])]
    pooled = " The other swept settings are pooled." if len(names) > 1 else ""
    shown: tuple[sweeps.Shown, ...] = ("score", "seconds")
    if "train_fraction" in names and contests[0].info.task:
        caption = "Mean scores of the picked weights. A wide gap between the two is overfitting."
        yield Group("Learning curves", caption, [sweeps.draw_learning_curves(contests)])
    for name in names:
        yield Group(
            f"Against {name}",
            f"Mean score and median time. Bands hold the middle half of the trials.{pooled}",
            (sweeps.draw_sweep(contests, name, show) for show in shown),
        )
    for pair in combinations(names, 2):
        if methods := sweeps.methods_with(contests, pair):
            maps = islice(product(methods, shown), _MOST_PANELS)
            yield Group(
                f"Against {pair[0]} and {pair[1]}",
                "Mean score and median time. In each map, darker is better.",
                (sweeps.draw_heat_map(contests, pair, method, show) for method, show in maps),
            )


def _curves(contest: Contest, extent: Extent) -> Group:
    views = curves.views_of([contest], ["cost"])
    if extent != "curves":
        views += [views[-1]._replace(against="seconds")]
    if extent == "all":
        views += [views[0]._replace(against="step")]
        views += curves.views_of([contest], ["cost"], "accuracy") * curves.has_accuracy(contest)
    caption = "Lines are medians over the repeats, and bands hold the middle half."
    caption += " A dot marks where the weights were picked." * contest.validates
    caption += f" {contest.info.unit.meaning}"
    if (count := contest.traced["learner"].nunique()) > MOST_LINES:
        caption += f" Of {count} learners, the best {MOST_LINES} across methods are drawn."
    return Group("Curves", caption, (curves.draw_curves(contest, view) for view in views))


def _scores(score: Measure) -> Group:
    caption = "Each dot is a repeat, and the bar is their mean."
    figures = [scores.draw_scores(score)]
    if any(lead.pairs > 1 for lead in score.pairs.values()):
        figures.append(scores.draw_differences(score))
        caption += (
            " A lead is measured on the same splits, and has its 95% interval. Its dot is filled"
            " if it is still clear once the number of comparisons is allowed for."
        )
    return Group("Held-out scores", caption, figures)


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
    figures = (targets.draw_cost_to_target(contest, against) for against in ("cost", "seconds"))
    return Group(heading, f"{caption} A line that ends below 100% has trials that missed.", figures)


def _populations(contest: Contest, labels: list[str]) -> Group:
    def figures() -> Iterator[Figure]:
        for label in labels[:_MOST_POPULATIONS]:
            yield populations.draw_generations(contest, label)
        if populations.populations(contest, "diversity"):
            yield populations.draw_diversity(contest)

    caption = "A population whose diversity has"
    return Group("Populations", f"{caption} collapsed is no longer exploring.", figures())


def _forecasts(contest: Contest, best: str) -> Group:
    names = contest.info.targets[:4]
    return Group(
        "Forecasts",
        "The best network and the baselines on the latest test rows; of several series, the last.",
        (predictions.draw_forecast(contest, best, name) for name in names),
    )


def _predictions(contest: Contest, labels: list[str]) -> Group:
    repeats = counted(min(contest.finished["repeat"].nunique(), predictions.MOST_REPEATS), "repeat")
    rows = "Training rows" if contest.info.scheme == "training" else "Test rows"
    key, tested = contest.finished[["key", "n_test"]].iloc[0]
    if len(contest.record.predictions(key)) < tested:
        rows = f"A sample of the {rows.lower()}"
    if len(labels) < len(contest.learners):
        rows += " for the best learner" + " of each family" * (len(labels) > 1)
    if contest.info.task == "classification":
        figures = (predictions.draw_confusion(contest, label) for label in labels)
        caption = f"{rows}, summed over {repeats}. Shading is the share of the true class."
        small = len(contest.info.classes) <= predictions.FEW_CLASSES
        return Group("Confusion matrices", caption, islice(figures, _MOST_PANELS), small=small)
    shown = product(labels, contest.info.targets)
    figures = (predictions.draw_residuals(contest, label, name) for label, name in shown)
    caption = f"{rows}, from {repeats}. A residual is the truth less the prediction."
    return Group("Residuals", caption, islice(figures, _MOST_PANELS), small=True)
