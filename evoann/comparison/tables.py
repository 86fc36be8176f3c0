"""The summary as people read it, and as Markdown and LaTeX."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from evoann.comparison.contests import Contest
from evoann.comparison.measures import QUESTIONS, measure, text_of
from evoann.comparison.summary import learner_row
from evoann.plotting.text import MISSING, capitalised, number, percent, short, text_table, whole

FLAGS = {"failed": "Failed", "diverged": "Diverged", "one_class": "One class"}
TRIVIAL = "(trivial)"

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After \\, a bracket or a star would be read as its argument.
    "*": "{*}",
    "±": r"$\pm$",
    "²": r"$^2$",
    MISSING: "--",
}
_TABULAR = r"""\noindent{\footnotesize\setlength{\tabcolsep}{4pt}%%
\begin{tabular}{%s}
\toprule
%s
\bottomrule
\end{tabular}}
"""
# What an article's page holds at \footnotesize.
_LATEX_LETTERS, _LATEX_ROWS = 84, 45


@lru_cache(maxsize=256)
def readable(contest: Contest) -> pd.DataFrame:
    """A row of text for each learner, and one for the trivial predictor."""
    info, rows = contest.info, []
    score, cost, seconds = (measure(contest, question).scale for question in QUESTIONS)
    for label, trials in contest.by_learner(contest.trials).items():
        row: dict[str, Any] = learner_row(contest, label, trials)
        texts = {
            capitalised(score.name): _with_spread(contest, label),
            "Reached target": percent(row["reached_target"], 0),
            f"{capitalised(info.unit.many)} to target": text_of(cost, row["cost_to_target"]),
            "Seconds to target": text_of(seconds, row["seconds_to_target"]),
            contest.training_name: _loss_text(contest, row["train_loss"]),
            f"Validation {info.loss}": _loss_text(contest, row["validation_loss"]),
            "Picked at": whole(row["picked_cost"]) if contest.validates else MISSING,
            "Seconds in all": number(row["seconds"], 2),
        }
        flags = {heading: str(row[name] or MISSING) for name, heading in FLAGS.items()}
        rows.append({"Learner": label} | texts | flags)
    if not np.isnan(contest.baseline) and "random-policy" not in contest.learners:
        rows.append({"Learner": TRIVIAL, capitalised(score.name): text_of(score, contest.baseline)})
    table = pd.DataFrame(rows, dtype=object).fillna(MISSING)
    return table.loc[:, (table != MISSING).any()].replace({MISSING: ""})


def combined(contests: Sequence[Contest]) -> pd.DataFrame:
    """The tables of all `contests`, one below the other."""
    if len(contests) < 2:
        return readable(contests[0]) if contests else pd.DataFrame(columns=["Learner"])
    tables = pd.concat(
        {contest.title: readable(contest) for contest in contests}, names=["Data set"]
    )
    return tables.reset_index(level=0).reset_index(drop=True).fillna("")


def score_table(contests: Sequence[Contest], spread: bool = False) -> pd.DataFrame:
    """Each learner's mean score, with a row for each contest."""
    labels = contests[0].record.learners
    rows = [
        [contest.title, contest.info.score.name.removeprefix("test ")]
        + [_with_spread(contest, label, spread) for label in labels]
        for contest in contests
    ]
    return pd.DataFrame(rows, columns=["Data set", "Score", *labels])


def to_markdown(contests: Sequence[Contest]) -> str:
    headings, rows, right = text_table(combined(contests))
    lines = [
        [re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text) for text in line]
        for line in [headings, *rows]
    ]
    lines.insert(1, ["---:" if is_right else ":---" for is_right in right])
    return "".join(f"| {line} |\n" for line in _aligned(lines, right, " | "))


def to_latex(contests: Sequence[Contest]) -> str:
    """Tabulars for booktabs, each of which fits a page, with the best figures in bold.

    One contest has a row for each learner. Several have a row each, and their learners' scores.
    """
    if len(contests) > 1:
        table, keys = score_table(contests, spread=True), 2
        best = {(at, x) for at, one in enumerate(contests) for x in _best(one, "score")}
    else:
        table, keys, best = combined(contests), 1, set()
        table = table.drop(columns=["Picked at", "Seconds in all"], errors="ignore")
        for contest in contests:
            headings = [x for x in table if x.endswith(" to target")]
            for question, heading in zip(QUESTIONS, [*table.columns[1:2], *headings], strict=False):
                winners = table["Learner"].isin(_best(contest, question))
                best |= {(at, heading) for at in table.index[winners]}
    blocks, widths = [list(range(keys))], [_width(name, cells) for name, cells in table.items()]
    for at in range(keys, len(widths)):
        if sum(widths[x] for x in [*blocks[-1], at]) > _LATEX_LETTERS and len(blocks[-1]) > keys:
            blocks.append(list(range(keys)))
        blocks[-1].append(at)
    pages = [table[first : first + _LATEX_ROWS] for first in range(0, len(table) or 1, _LATEX_ROWS)]
    return "\n\\medskip\n".join(_tabular(x.iloc[:, block], best) for x in pages for block in blocks)


def _tabular(table: pd.DataFrame, best: set[tuple[int, str]]) -> str:
    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    headings, rows, right = text_table(table)
    # Headings take two lines, since they are wider than the figures below them.
    halves = [name.partition(" ")[::2] if " " in name else ("", name) for name in headings]
    lines = [list(map(escaped, line)) for line in zip(*halves, strict=True) if any(line)]
    n_headings = len(lines)
    for at, row in zip(table.index, rows, strict=True):
        cells = zip(table.columns, map(escaped, row), strict=True)
        lines.append([rf"\textbf{{{x}}}" if (at, name) in best else x for name, x in cells])
    body = [f"{line} \\\\" for line in _aligned(lines, right, " & ")]
    body.insert(n_headings, r"\midrule")
    alignment = "".join("r" if is_right else "l" for is_right in right)
    return _TABULAR % (alignment, "\n".join(body))


def _width(heading: str, cells: pd.Series) -> int:
    return 2 + max(map(len, [*heading.partition(" ")[::2], *cells]))


def _best(contest: Contest, question: Any) -> list[str]:
    asked = measure(contest, question)
    texts = asked.centres.map(lambda value: text_of(asked.scale, value))
    return [label for label, text in texts.items() if text == texts.iloc[0] != "never"]


def _with_spread(contest: Contest, label: str, spread: bool = True) -> str:
    scores = measure(contest, "score")
    if label not in scores.values:
        return MISSING
    text, deviation = text_of(scores.scale, scores.centres[label]), scores.values[label].std()
    if not spread or np.isnan(deviation) or scores.scale.column == "solved":
        return text
    return f"{text} ± {percent(deviation)[:-1] if text.endswith('%') else number(deviation, 2)}"


def _loss_text(contest: Contest, loss: float) -> str:
    least = contest.info.least_loss
    return f"< {short(least)}" if least and loss < least else number(contest.info.loss_sign * loss)


def _aligned(lines: list[list[str]], right: list[bool], separator: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        separator.join(
            text.rjust(width) if is_right else text.ljust(width)
            for text, width, is_right in zip(line, widths, right, strict=True)
        )
        for line in lines
    ]
