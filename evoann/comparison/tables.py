"""The tables that people read, with a key to their columns, and their Markdown and LaTeX."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.comparison.contests import FAMILIES, FAMILY_NAMES, Contest
from evoann.comparison.measures import QUESTIONS, Measure, Question, Side, measure, text_of
from evoann.comparison.targets import race, target_level, target_text
from evoann.plotting.text import (
    BEHIND,
    MISSING,
    capitalised,
    counted,
    listed,
    number,
    short,
    text_table,
    whole,
)

TRIVIAL = "(trivial)"
TROUBLES = {
    "Failed": "trials that raised an error. They are left out of the other columns.",
    "Diverged": "trials whose loss became infinite. One with no score takes the worst seen.",
    "One class": "trials that predicted the same class for every test row.",
}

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
    BEHIND: r"$\dagger$",
    MISSING: "--",
}
_TABULAR = r"""\noindent{\footnotesize\setlength{\tabcolsep}{4pt}%%
\begin{tabular}{%s}
\toprule
%s
\bottomrule
\end{tabular}}
"""
# The letters in a line, and the rows, that fit an article's page at \footnotesize.
_LATEX_LETTERS, _LATEX_ROWS = 84, 45


class _Headings(NamedTuple):
    """The headings that depend on the problem. The first three follow QUESTIONS."""

    score: str
    cost: str
    seconds: str
    reached: str
    training: str
    validation: str

    @classmethod
    def of(cls, contest: Contest) -> "_Headings":
        # A level that falls short of solving the problem must not be mistaken for solving it.
        goal = "lower level" if contest.info.is_solvable else "target"
        goal = "solve" if contest.races_to_solve else goal
        training = contest.training_name
        is_the_score = contest.info.score_is_loss and not contest.info.is_held_out
        return cls(
            capitalised(contest.score.name),
            f"{capitalised(contest.info.unit.many)} to {goal}",
            f"Seconds to {goal}",
            "Solved" if contest.races_to_solve else f"Reached {goal}",
            capitalised(f"median {training}" if is_the_score else training),
            f"Validation {contest.info.loss}",
        )


def family_table(contest: Contest) -> pd.DataFrame:
    """A row for each family, in which each repeat counts its best learner. Empty without both."""
    trials, rows = contest.trained, []
    for family in FAMILIES if contest.has_both_families else ():
        own = trials[trials["family"] == family]
        names = {"Family": FAMILY_NAMES[family], "Best of": listed(list(own["learner"].unique()))}
        rows.append(names | _results(contest, "family", family, own))
    return _without_blanks(rows)


@lru_cache(maxsize=256)
def learner_table(contest: Contest) -> pd.DataFrame:
    """A row for each learner, and one for the trivial predictor."""
    headings, rows = _Headings.of(contest), []
    for label, trials in contest.by_learner(contest.trials).items():
        finished = trials[trials["status"] == "ok"]
        medians = finished[["train_loss", "validation_loss", "picked_cost"]].median()
        troubles = (
            len(trials) - len(finished),
            (finished["stop_reason"] == "diverged").sum(),
            np.sum(finished.get("one_class", 0)),
        )
        row = {"Learner": label} | _results(contest, "learner", label, finished)
        row[headings.training] = _loss_text(contest, medians["train_loss"])
        row[headings.validation] = _loss_text(contest, medians["validation_loss"])
        row["Picked at"] = whole(medians["picked_cost"]) if contest.validates else MISSING
        row["Seconds in all"] = number(contest.timed(finished)["seconds"].dropna().median(), 2)
        rows.append(
            row | {name: str(n or MISSING) for name, n in zip(TROUBLES, troubles, strict=True)}
        )
    # A control task's random policy has a row already, as a reference.
    has_row = contest.info.score_is_loss and len(contest.finished) > len(contest.trained)
    if not np.isnan(contest.baseline) and not has_row:
        rows.append({"Learner": TRIVIAL, headings.score: text_of(contest.score, contest.baseline)})
    return _without_blanks(rows)


def _results(contest: Contest, by: Side, label: str, trials: pd.DataFrame) -> dict[str, str]:
    """The cells that families and learners have in common. `trials` are the finished ones."""
    headings, raced = _Headings.of(contest), race(contest)
    raced = raced[raced[by] == label]
    score, cost, seconds = (measure(contest, question, by) for question in QUESTIONS)

    def count(repeats: pd.Series, succeeded: pd.Series) -> str:
        return f"{repeats[succeeded].nunique()} of {repeats.nunique()}" if len(raced) else MISSING

    def marked(asked: Measure, text: str) -> str:
        is_behind = by == "learner" and label in asked.behind and label not in asked.never
        return f"{BEHIND} {text}" if is_behind else text

    cells = {headings.score: marked(score, _mean_text(score, label))}
    if contest.info.is_solvable and contest.score.column != "solved":
        cells["Solved"] = count(trials["repeat"], trials["solved"])
    if not np.isnan(target_level(contest)):
        cells[headings.reached] = count(raced["repeat"], raced["reached"])
    if race(contest)["reached"].any():
        for heading, asked in ((headings.cost, cost), (headings.seconds, seconds)):
            cells[heading] = marked(asked, text_of(asked.scale, asked.centres.get(label, np.nan)))
    return cells


def _without_blanks(rows: list[dict[str, str]]) -> pd.DataFrame:
    """The rows as a table with empty cells where a value is missing, and no empty column."""
    names = dict.fromkeys(name for row in rows for name, text in row.items() if text != MISSING)
    order = [name for name in dict.fromkeys(x for row in rows for x in row) if name in names]
    cells = [["" if row.get(x, MISSING) == MISSING else row[x] for x in order] for row in rows]
    return pd.DataFrame(cells, columns=order, dtype=object)


def column_key(contests: Sequence[Contest], *tables: pd.DataFrame) -> list[str]:
    """What the columns and marks of these family or learner tables mean, a sentence or two each."""
    meanings: dict[str, str] = {}
    for contest in contests:
        meanings |= _meanings(contest, is_alone=len(contests) == 1)
    shown = {text for table in tables for text in (*table.columns, *table.to_numpy().flat)}
    if any(BEHIND in text for text in shown):
        shown.add(BEHIND)
    names: dict[str, list[str]] = {}
    for name in (name for name in meanings if name in shown):
        names.setdefault(meanings[name], []).append(name)
    return [f"{', '.join(alike)}: {meaning}" for meaning, alike in names.items()]


def _meanings(contest: Contest, is_alone: bool) -> dict[str, str]:
    """A key that is shared by several contests cannot give the figures of any one of them."""
    info, headings, unit = contest.info, _Headings.of(contest), contest.info.unit.many
    budget, target, repeats = "the budget", "their target", "the repeats"
    if is_alone:
        repeats = counted(len(measure(contest, "score").values), info.repeats.noun)
        if np.isfinite(limit := contest.trained["budget"].max()):
            budget = f"the budget of {whole(limit)}"
        if not np.isnan(target_level(contest)):
            target += f" (its median is {target_text(contest)})"
    mean = f"the mean over {repeats}, ± one standard deviation."
    if contest.score.form == "ratio":
        mean = f"the geometric mean over {repeats}."
    elif contest.score.column == "solved":
        mean = f"the share of {repeats} that solved it."
    picked = "of the weights that validation picked" if contest.validates else "at the end of a run"
    return {
        "Best of": "in each repeat, a family takes the score of its learner with the best "
        f"{contest.judged_name}, and the cost of its first learner to reach the target.",
        headings.score: mean,
        headings.reached: f"the repeats that reached {target}.",
        "Solved": "the repeats that solved the problem.",
        headings.cost: f"the geometric mean of the {unit} spent until then. A miss counts as all "
        f"that it spent plus the expected cost of starting again, so this can exceed {budget}. "
        f"{info.unit.meaning}".strip(),
        headings.seconds: "the same in CPU seconds.",
        headings.training: f"the median, {picked}.",
        headings.validation: f"the median, {picked}.",
        "Picked at": f"the median of the {unit} spent when validation found those weights.",
        "Seconds in all": "the median CPU seconds of a whole run.",
        **TROUBLES,
        TRIVIAL: f"the score of {info.baseline if is_alone else 'learning nothing'}.",
        BEHIND: "clearly behind another learner (p < 0.05, corrected for the number of pairs).",
    }


def combined(contests: Sequence[Contest]) -> pd.DataFrame:
    """The learner tables of all `contests`, one below the other."""
    if len(contests) < 2:
        return learner_table(contests[0]) if contests else pd.DataFrame(columns=["Learner"])
    tables = pd.concat({one.title: learner_table(one) for one in contests}, names=["Data set"])
    return tables.reset_index(level=0).reset_index(drop=True).fillna("")


def score_table(contests: Sequence[Contest]) -> pd.DataFrame:
    """Each learner's mean score, with a row for each contest."""
    labels = contests[0].record.learners
    rows = [
        [contest.title, contest.score.name.removeprefix("test ")]
        + [_mean_text(measure(contest, "score"), label) for label in labels]
        for contest in contests
    ]
    return pd.DataFrame(rows, columns=["Data set", "Score", *labels])


def score_key(contests: Sequence[Contest]) -> str:
    key = "Each cell is a learner's mean score over the repeats, ± one standard deviation."
    if any(contest.score.form == "ratio" for contest in contests):
        return f"{key} A value without a deviation is a geometric mean."
    return key


def to_markdown(contests: Sequence[Contest]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

    headings, rows, right = text_table(table := combined(contests))
    lines = [list(map(escaped, line)) for line in [headings, *rows]]
    lines.insert(1, ["---:" if is_right else ":---" for is_right in right])
    body = [f"| {line} |\n" for line in _aligned(lines, right, " | ")]
    return "".join([*body, "\n", *(f"- {escaped(x)}\n" for x in column_key(contests, table))])


def to_latex(contests: Sequence[Contest]) -> str:
    """Tabulars for booktabs that each fit a page, with the best figures in bold, and their key.

    For one contest there is a row for each learner. For several there is a row for each contest,
    with every learner's score.
    """
    best: set[tuple[int, str]] = set()
    if len(contests) > 1:
        table, keys, key = score_table(contests), 2, [score_key(contests)]
        best = {(at, x) for at, one in enumerate(contests) for x in _best(one, "score")}
    else:
        table, keys = combined(contests), 1
        table = table.drop(columns=["Picked at", "Seconds in all"], errors="ignore")
        key = column_key(contests, table)
        for contest in contests:
            for question, heading in zip(QUESTIONS, _Headings.of(contest), strict=False):
                winners = table["Learner"].isin(_best(contest, question))
                best |= {(at, heading) for at in table.index[winners]}
    blocks, widths = [list(range(keys))], [_width(name, cells) for name, cells in table.items()]
    for at in range(keys, len(widths)):
        if sum(widths[x] for x in [*blocks[-1], at]) > _LATEX_LETTERS and len(blocks[-1]) > keys:
            blocks.append(list(range(keys)))
        blocks[-1].append(at)
    pages = [table[first : first + _LATEX_ROWS] for first in range(0, len(table) or 1, _LATEX_ROWS)]
    tabulars = [_tabular(page.iloc[:, block], best) for page in pages for block in blocks]
    note = "\n".join(_latex(text) for text in [*key, "The best figures are in bold."])
    return "\n\\medskip\n".join([*tabulars, f"\\noindent{{\\footnotesize {note}\\par}}\n"])


def _latex(text: str) -> str:
    escaped = text.translate(str.maketrans(_LATEX))
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped)  # A minus sign, and not a hyphen.


def _tabular(table: pd.DataFrame, best: set[tuple[int, str]]) -> str:
    headings, rows, right = text_table(table)
    # Headings take two lines, since they are wider than the figures below them.
    halves = [name.partition(" ")[::2] if " " in name else ("", name) for name in headings]
    lines = [list(map(_latex, line)) for line in zip(*halves, strict=True) if any(line)]
    n_headings = len(lines)
    for at, row in zip(table.index, rows, strict=True):
        cells = zip(table.columns, map(_latex, row), strict=True)
        lines.append([rf"\textbf{{{x}}}" if (at, name) in best else x for name, x in cells])
    body = [f"{line} \\\\" for line in _aligned(lines, right, " & ")]
    body.insert(n_headings, r"\midrule")
    alignment = "".join("r" if is_right else "l" for is_right in right)
    return _TABULAR % (alignment, "\n".join(body))


def _width(heading: str, cells: pd.Series) -> int:
    return 2 + max(map(len, [*heading.partition(" ")[::2], *cells]))


def _best(contest: Contest, question: Question) -> list[str]:
    asked = measure(contest, question)
    texts = asked.centres.map(lambda value: text_of(asked.scale, value))
    return [label for label, text in texts.items() if text == texts.iloc[0] != "never"]


def _mean_text(scores: Measure, label: str) -> str:
    if label not in scores.values:
        return MISSING
    scale, deviation = scores.scale, scores.values[label].std()
    text = text_of(scale, scores.centres[label])
    if np.isnan(deviation) or scale.column == "solved" or scale.form == "ratio":
        return text
    if scale.form == "share" or scale.is_unitless:
        return f"{text} ± {text_of(scale, deviation).removesuffix('%')}"
    return f"{text} ± {number(deviation, 2)}"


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
