"""report.html: the answer first, then tables, plots, and how to reproduce them."""

from collections.abc import Sequence

import pandas as pd

from evoann.comparison.gallery import Gallery
from evoann.comparison.measures import Measure
from evoann.comparison.pictures import Picture
from evoann.comparison.plots.looks import learner_colours
from evoann.comparison.references import references
from evoann.comparison.report import OVERVIEW_KEY, Report, Section
from evoann.comparison.tables import combined, score_table
from evoann.comparison.verdicts import lead_text, topic
from evoann.plotting.files import render_page
from evoann.plotting.text import MISSING, p_text

_ALL_PAIRS_UP_TO = 15


def comparison_page(report: Report, gallery: Gallery, pictures: Sequence[Picture]) -> str:
    """`pictures` are those of the gallery's drawings, in order."""
    record = report.record
    return render_page(
        "comparison/templates/comparison.html",
        record=record,
        report=report,
        gallery=gallery,
        pictures=dict(zip(gallery.places, pictures, strict=True)),
        references=references(record),
        overview_key=OVERVIEW_KEY,
        scores=score_table(report.contests) if report.parts else None,
        by_dataset=list(gallery.datasets.values()),
        colours=learner_colours(record),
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
