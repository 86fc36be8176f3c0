"""Labels: which spellings mean the same, which mean "missing", and when a column is free text."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from evoann.data.reading.cells import MISSING, Cells

_REGION = re.compile(r"[A-Z]{2}|(?i:emea|apac|apj|latam|europe|asia|africa|oceania)")
_SHORT_WORDS = {"no", "ok", "y", "n", "m", "f"}
_TRUTH = {"false": False, "true": True}
_FEW_LEVELS = 20


def label_key(text: str) -> str:
    """A key that ignores letter case and a final full stop, so "Male." matches "male"."""
    key = unicodedata.normalize("NFKC", text).casefold()
    return key.removesuffix(".") if len(key) > 2 else key


def real_labels(texts: Sequence[str]) -> set[str]:
    """Find markers of missing values that are labels here: - beside +, and NA among regions."""
    markers = MISSING.intersection(texts)
    real = {"-", "--"} if "+" in texts else set()
    if "NA" in markers and len(texts) < 1000:
        others = [text for text in texts if text not in markers and text.upper() != "NO"]
        regions = sum(bool(_REGION.fullmatch(text)) for text in others)
        if regions and 2 * regions >= len(others):
            real.add("NA")
    return real & markers


def is_free_text(cells: Cells) -> bool:
    """Whether the labels hardly repeat, or are mostly sentences."""
    filled = cells.counts.sum()
    if len(cells.texts) > max(_FEW_LEVELS, filled / 2):
        distinct = len(set(map(str.casefold, cells.texts)))
        if distinct > max(_FEW_LEVELS, filled / 2):
            return True
    once = [text for text, count in zip(cells.texts, cells.counts, strict=True) if count == 1]
    sentences = sum(text.count(" ") >= 3 for text in once)
    # A mostly filled column stays categorical until a tenth of it is sentences, as when a survey
    # allows free answers. A mostly blank column with three sentences is one of remarks.
    fewest = filled / 10 if 2 * filled > len(cells.codes) else 0
    return len(once) == filled > 10 or sentences >= max(3, len(cells.texts) / 3, fewest)


def usual_spellings(cells: Cells) -> list[str]:
    """For each text, the commonest spelling of its label."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(cells.texts, cells.counts.tolist(), strict=True):
        groups[label_key(text)][str(text)] += count
    usual = {}
    for key, group in groups.items():
        best = min(group, key=lambda text: (-group[text], text))
        # Case matters in short codes, such as the genotypes AA, Aa and aa, unless a form is rare.
        is_code = len(key) <= 2 and key not in _SHORT_WORDS
        for text, count in group.items():
            usual[text] = text if is_code and count > max(1, group[best] / 20) else best
    return [usual[text] for text in cells.texts]


def as_truth_values(labels: Sequence[str]) -> Sequence[Any]:
    """Turn the labels into booleans if they are all "true" or "false", in any letter case."""
    if all(label.casefold() in _TRUTH for label in labels):
        return [_TRUTH[label.casefold()] for label in labels]
    return labels


def as_known(texts: Iterable[str], levels: Sequence[Any]) -> list[Any]:
    """Match each text to a level known from training. A text that matches none is unchanged."""
    exact = {str(level): level for level in levels}
    loose = {_level_key(text): level for text, level in exact.items()}
    return [exact.get(text, loose.get(_level_key(text), str(text))) for text in texts]


def _level_key(text: str) -> str:
    """A key that survives other programs, which save 02134 as 2134, 2 as 2.0, and true as 1."""
    key = label_key(text)
    if key in _TRUTH:
        return str(int(_TRUTH[key]))
    return re.sub(r"^(-?)0*(\d+)(?:[.,]0+)?$", r"\1\2", key)


def categorise(cells: Cells, labels: Sequence[Any]) -> pd.Categorical:
    """The column as sorted categories, given the label for each of its distinct texts."""
    levels = pd.Index(sorted(set(labels), key=_level_order))
    return pd.Categorical.from_codes(cells.spread(levels.get_indexer(labels), -1), levels)


def _level_order(label: Any) -> tuple[Any, ...]:
    return (1, label.casefold(), label) if isinstance(label, str) else (0, label)
