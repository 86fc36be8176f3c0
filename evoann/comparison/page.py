"""report.html: the answer first, then tables, plots, and how to reproduce them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import pandas as pd

from evoann.comparison.contests import featured
from evoann.comparison.gallery import Group, contest_groups, sweep_groups
from evoann.comparison.measures import Measure
from evoann.comparison.plots.looks import learner_colours
from evoann.comparison.plots.overview import draw_overview
from evoann.comparison.plots.ranks import draw_ranks
from evoann.comparison.references import references
from evoann.comparison.report import OVERVIEW_KEY, Report, Section
from evoann.comparison.tables import combined, score_table
from evoann.comparison.verdicts import lead_text, topic
from evoann.plotting.files import FigureFolder
from evoann.plotting.page import render_page
from evoann.plotting.text import MISSING, p_text

# A plot takes a tenth of a second, and nobody reads a thousand of them.
_ALL_PLOTS_UP_TO = 2
_FEATURED_PLOTS_UP_TO = 4
_CURVES_UP_TO = 24
_ALL_PAIRS_UP_TO = 15


def comparison_page(report: Report, figures: FigureFolder) -> str:
    record, parts = report.record, report.parts
    by_dataset = [list(group) for _, group in groupby(parts, lambda part: part.contest.dataset)]
    chosen = featured([part.contest for part in parts])

    def plots_of(part: Section) -> Iterator[Group]:
        score, is_featured = part.measures[0], part.contest in chosen
        if len(parts) <= _ALL_PLOTS_UP_TO or (is_featured and len(chosen) <= _ALL_PLOTS_UP_TO):
            yield from contest_groups(score, "all")
        elif is_featured and len(chosen) <= _FEATURED_PLOTS_UP_TO:
            yield from contest_groups(score, "best")
        elif is_featured or len(parts) <= _CURVES_UP_TO:
            yield from contest_groups(score, "curves")

    return render_page(
        "comparison/templates/comparison.html",
        record=record,
        report=report,
        saved=figures.add,
        references=references(record),
        overview_key=OVERVIEW_KEY,
        scores=score_table(report.contests) if parts else None,
        opening=(draw_overview(chosen) for _ in range(len(chosen) > 1)),
        by_dataset=by_dataset,
        colours=learner_colours(record),
        rank_plots=(draw_ranks(record, ranks, one.topic) for one, ranks in report.overall),
        plots_of=plots_of,
        sweeps_of=lambda parts: sweep_groups([part.contest for part in parts]),
        leads_of=_lead_table,
        tuned_of=_tuning_table,
    )


def notebook_html(report: Report) -> str:
    """The answer and the summary, as a fragment that takes on the notebook's own style."""
    alone = report.parts[0] if len(report.parts) == 1 else None
    return render_page(
        "comparison/templates/notebook.html",
        report=report,
        cautions=report.cautions + (alone.cautions if alone else []),
        summary=combined(report.contests),
    )


def _lead_table(measures: Sequence[Measure]) -> pd.DataFrame:
    rows = []
    for one in measures:
        unit = {"ratio": "\N{MULTIPLICATION SIGN}", "share": " points", "plain": ""}[one.scale.form]
        pairs = list(one.pairs.items())
        if len(pairs) > _ALL_PAIRS_UP_TO:
            pairs = pairs[: len(one.values.columns) - 1]  # The best learner's come first.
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
    trials = part.contest.finished
    rows = [
        {"Learner": label, "Settings chosen most often": counts.index[0], "Trials": counts.iloc[0]}
        for label, tuned in part.contest.by_learner(trials[trials["tuned_settings"] != ""]).items()
        for counts in [tuned["tuned_settings"].value_counts()]
    ]
    return pd.DataFrame(rows)
