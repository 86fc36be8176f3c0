"""report.html: which figures it shows, what it says under them, and the papers that it cites."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from math import inf
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from evoann.comparison.answers import cost_ratios
from evoann.comparison.contests import Contest, featured
from evoann.comparison.measures import Measure, measure
from evoann.comparison.plots import curves, overview, scores, sweeps
from evoann.comparison.plots.looks import MOST_LINES, learner_colours
from evoann.comparison.report import OVERVIEW_KEY, POOLED_KEY, Report, Section, lead_text
from evoann.comparison.statistics import fewest_problems
from evoann.comparison.tables import column_key, score_key, score_table
from evoann.comparison.targets import race
from evoann.comparison.verdicts import topic
from evoann.plotting.files import render_page
from evoann.plotting.style import Image
from evoann.plotting.text import MISSING, p_text
from evoann.tables.plots import PREDICTION_PLOTS

_ALL_PAIRS_UP_TO = 15
_ALL_FIGURES_UP_TO, _CURVES_UP_TO = 2, 24
"""With more contests than the first, each gets only its curves. With more than the second, only
one contest of each data set does."""
_MOST_HEAT_MAPS = 4

_PAPERS = {
    "ga-classic": ["Fortin, De Rainville, Gardner, Parizeau and Gagné (2012). DEAP: Evolutionary algorithms made easy. JMLR 13."],
    "ga": ["Montana and Davis (1989). Training feedforward neural networks using genetic algorithms. IJCAI."],
    "es": ["Salimans, Ho, Chen, Sidor and Sutskever (2017). Evolution strategies as a scalable alternative to reinforcement learning. arXiv:1703.03864."],
    "cma": ["Hansen (2016). The CMA evolution strategy: A tutorial. arXiv:1604.00772.", "With a diagonal covariance, and then no active update: Ros and Hansen (2008). A simple modification in CMA-ES achieving linear time and space complexity. PPSN X."],
    "de": ["Zhang and Sanderson (2009). JADE: Adaptive differential evolution with optional external archive. IEEE Transactions on Evolutionary Computation 13."],
    "neat": ["Stanley and Miikkulainen (2002). Evolving neural networks through augmenting topologies. Evolutionary Computation 10."],
    "anneal": ["Kirkpatrick, Gelatt and Vecchi (1983). Optimization by simulated annealing. Science 220."],
    "backprop": ["Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors. Nature 323."],
    "adam": ["Kingma and Ba (2015). Adam: A method for stochastic optimization. ICLR."],
    "rprop": ["Igel and Hüsken (2000). Improving the Rprop learning algorithm. Second International Symposium on Neural Computation."],
    "lbfgs": ["Liu and Nocedal (1989). On the limited memory BFGS method for large scale optimization. Mathematical Programming 45."],
    "ppo": ["Schulman, Wolski, Dhariwal, Radford and Klimov (2017). Proximal policy optimization algorithms. arXiv:1707.06347."],
    "sac": ["Haarnoja, Zhou, Hartikainen, Tucker, Ha, Tan, Kumar, Zhu, Gupta, Abbeel and Levine (2018). Soft actor-critic algorithms and applications. arXiv:1812.05905."],
    "forest": ["Breiman (2001). Random forests. Machine Learning 45."],
    "som": ["Kohonen (1982). Self-organized formation of topologically correct feature maps. Biological Cybernetics 43."],
}  # fmt: skip
_STATISTICS = [
    "Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.",
    "Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6.",
    "Hansen, Auger, Ros, Mersmann, Tušar and Brockhoff (2021). COCO: A platform for comparing continuous optimizers in a black-box setting. Optimization Methods and Software 36.",
]
_RANKS = "Benavoli, Corani and Mangili (2016). Should we really use post-hoc tests based on mean-ranks? JMLR 17."
_POOLING = "Agarwal, Schwarzer, Castro, Courville and Bellemare (2021). Deep reinforcement learning at the edge of the statistical precipice. NeurIPS."


class Exhibit(NamedTuple):
    """A figure of the page. It is drawn only when the page is written."""

    name: str
    caption: str
    draw: Callable[[], Figure]
    owner: Section | str | None = None
    """The section or the data set that it belongs to. None is the whole study."""


def exhibits(report: Report) -> list[Exhibit]:
    """The figures that bear on the answer. The first one sums up the study."""
    found, chosen = list(_study_exhibits(report)), featured(report.contests)
    for part in report.parts:
        own = list(_contest_exhibits(part.contest))
        if len(report.parts) > _ALL_FIGURES_UP_TO:
            shows_curves = part.contest in chosen or len(report.parts) <= _CURVES_UP_TO
            own = own[:1] if shows_curves else []
        place = part.contest.title if len(report.parts) > 1 else ""
        found += [x._replace(name=f"{place} {x.name}".strip(), owner=part) for x in own]
    for dataset in (contest.dataset for contest in chosen):
        own = list(_sweep_exhibits([x for x in report.contests if x.dataset == dataset]))
        place = dataset if len(chosen) > 1 else ""
        found += [x._replace(name=f"{place} {x.name}".strip(), owner=dataset) for x in own]
    return found


def _study_exhibits(report: Report) -> Iterator[Exhibit]:
    chosen = featured(report.contests)
    if len(chosen) < 2:
        return
    if any(part.answers for part in report.parts if part.contest in chosen):
        caption = "Each problem's answers, with 95% intervals. Scores in the grey band are "
        caption += "equivalent. A triangle is a bound: one family never reached the target."
        yield Exhibit("Answers", caption, partial(overview.draw_answers, chosen))
    if len(report.pooled):
        caption = "Left: interquartile means. Right: the share of all runs whose normalised return "
        caption += "is above each level. Bars and bands are 95% bootstrap intervals."
        yield Exhibit("Performance profiles", caption, partial(overview.draw_profiles, chosen))
    if any(len(contest.trained) for contest in chosen):
        caption = "The share of all trials that have reached their problem's target."
        yield Exhibit("Cost to the target", caption, partial(curves.draw_race, chosen))
    if report.rankings and len(chosen) >= fewest_problems():  # With fewer, no ranks can differ.
        verdict, ranking = report.rankings[0]
        caption = "Rank 1 is best. Learners joined by a bar are not clearly different."
        draw = partial(overview.draw_ranks, report.record, ranking, verdict.topic)
        yield Exhibit("Ranks", caption, draw)


def _contest_exhibits(contest: Contest) -> Iterator[Exhibit]:
    if len(contest.trained):
        caption = "Lines are medians over the repeats, and bands hold the middle half of them."
        if contest.validates:
            caption += " A dot marks the median cost at which validation picked the weights."
        if (count := contest.trained["learner"].nunique()) > MOST_LINES:
            caption += f" Of {count} learners, the best {MOST_LINES} are drawn."
        views = curves.views_of([contest], ["cost"])
        if len(views) == 1:
            views.append(views[0]._replace(against="seconds"))
        yield Exhibit("Curves", caption, partial(curves.draw_curves, [contest], views))
    if race(contest)["reached"].any():
        caption = "Each line rises as a learner's trials get there. One that ends below 100% has "
        caption += "trials that never did."
        yield Exhibit("Cost to the target", caption, partial(curves.draw_race, [contest]))
    if not measure(contest, "score").values.empty:
        caption = "Each dot is a repeat, and the black mark is their mean."
        if contest.score.column == "solved":
            caption = "The share of repeats that solved the problem."
        yield Exhibit("Scores", caption, partial(scores.draw_scores, contest))
    if ratios := [row["estimate"] for row in cost_ratios(contest) if row["estimate"] >= 0]:
        caption = "The answer on cost for easier and harder targets, with 95% intervals. Above 1, "
        caption += "evolution spends more."
        if 0 in ratios or inf in ratios:
            caption += " A triangle is a bound: one family never got there."
        yield Exhibit("Cost ratio", caption, partial(curves.draw_cost_ratios, contest))
    for name in contest.info.plots[:1] if contest.learners else ():
        if name in PREDICTION_PLOTS:
            draw = partial(scores.draw_predictions, contest, name)
            yield Exhibit(name.title(), PREDICTION_PLOTS[name].caption, draw)


def _sweep_exhibits(contests: Sequence[Contest]) -> Iterator[Exhibit]:
    """`contests` are those of one data set."""
    names = [name for name in contests[0].record.varied if sweeps.methods_with(contests, [name])]
    caption = "Bands hold the middle half of the trials."
    if len(names) > 1:
        caption += " The other swept settings are pooled."
    for name in names:
        draw = partial(sweeps.draw_score_and_seconds, contests, name)
        yield Exhibit(f"Against {name}", caption, draw)
    pairs = [
        (x, method) for x in combinations(names, 2) for method in sweeps.methods_with(contests, x)
    ]
    for pair, method in pairs[:_MOST_HEAT_MAPS]:
        draw = partial(sweeps.draw_sweep, contests, setting=pair, method=method)
        yield Exhibit(f"{method} against {' and '.join(pair)}", "Darker is better.", draw)


def comparison_page(report: Report, images: Mapping[Exhibit, Image]) -> str:
    datasets: dict[str, list[Section]] = {}
    for part in report.parts:
        datasets.setdefault(part.contest.dataset, []).append(part)
    return render_page(
        "comparison/templates/comparison.html",
        record=report.record,
        report=report,
        images=images,
        datasets=datasets,
        references=_references(report),
        overview_key=OVERVIEW_KEY,
        pooled_key=POOLED_KEY,
        scores=score_table(report.contests) if len(report.parts) > 1 else None,
        score_key=score_key(report.contests),
        colours=learner_colours(report.record),
        column_key=column_key,
        leads_of=_lead_table,
        tuned_of=_tuning_table,
    )


def notebook_html(report: Report) -> str:
    """The answer and the tables, as a fragment that takes on the notebook's own style."""
    tables = [table for part in report.parts for table in (part.families, part.learners)]
    return render_page(
        "comparison/templates/notebook.html",
        report=report,
        overview_key=OVERVIEW_KEY,
        pooled_key=POOLED_KEY,
        key=column_key(report.contests, *tables),
    )


def _references(report: Report) -> list[str]:
    methods = report.record.trials["method"].unique()
    papers = [f"{name}: {paper}" for name in methods for paper in _PAPERS.get(name, ())]
    papers += _STATISTICS
    if len(report.record.datasets) > 1:
        papers.append(_RANKS)
    if len(report.pooled):
        papers.append(_POOLING)
    return papers


def _lead_table(measures: Sequence[Measure]) -> pd.DataFrame:
    rows = []
    for one in measures:
        unit = {"ratio": "\N{MULTIPLICATION SIGN}", "share": " points", "plain": ""}[one.scale.form]
        pairs = list(one.pairs.items())
        if len(pairs) > _ALL_PAIRS_UP_TO:
            pairs = pairs[: len(one.values.columns) - 1]  # Keep the best learner's pairs.
        for (better, worse), lead in (pair for pair in pairs if pair[1].pairs > 1):
            size, low, high = (lead_text(one.scale, value) for value in lead[:3])
            rows.append(
                {"Question": topic(one), "Ahead": better, "Behind": worse, "Lead": size + unit}
                | {"95% interval": MISSING if pd.isna(lead.low) else f"{low} to {high}"}
                | {"p (Holm)": p_text(lead.p).removeprefix("p ").removeprefix("= ")}
                | {"Clear": one.beats(better, worse)}
            )
    return pd.DataFrame(rows)


def _tuning_table(part: Section) -> pd.DataFrame:
    trials, rows = part.contest.finished, []
    for label, tuned in part.contest.by_learner(trials[trials["tuned_settings"] != ""]).items():
        settings, count = next(iter(tuned["tuned_settings"].value_counts().items()))
        rows.append({"Learner": label, "Settings chosen most often": settings, "Trials": count})
    return pd.DataFrame(rows)
