"""What each cluster is like, in the user's own columns and units."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers
from evoann.data.kinds import column_kind
from evoann.explain.influence import average_row

_MOST_TRAITS = 3
_FAINTEST = 0.5  # A smaller difference, in standard deviations, is not mentioned.


class Trait(NamedTuple):
    effect: float
    """The cluster's difference from the other rows, in the column's standard deviations."""
    text: str


def profile_clusters(inputs: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    """A row for each cluster: its size, what sets it apart, and its average member."""
    parts = dict(list(inputs.groupby(clusters)))
    numbers = np.searchsorted(list(parts), clusters)
    kinds = {name: column_kind(column) for name, column in inputs.items()}
    ordered = {name: kind for name, kind in kinds.items() if kind in ("numeric", "date")}
    traits = _number_traits(inputs, ordered, numbers)
    traits += [_level_traits(x, inputs[x], numbers) for x in kinds if x not in ordered]
    sizes = np.bincount(numbers)
    profile = {
        "(rows)": sizes,
        "(share)": sizes / len(inputs),
        "(set apart by)": [_strongest(own) for own in zip(*traits, strict=True)],
    }
    members = pd.concat(map(average_row, parts.values()), ignore_index=True)
    table = pd.concat([pd.DataFrame(profile), members], axis=1)
    return table.set_axis(pd.Index(parts, name="cluster"))


def _strongest(traits: tuple[Trait, ...]) -> str:
    ranked = sorted(traits, key=lambda trait: -trait.effect)[:_MOST_TRAITS]
    return "; ".join(trait.text for trait in ranked if trait.effect >= _FAINTEST)


def _number_traits(
    inputs: pd.DataFrame, kinds: dict[str, Any], clusters: np.ndarray
) -> list[list[Trait]]:
    """For each column and each cluster, how the column differs there from the rest of the table."""
    if not kinds:
        return []
    values = np.column_stack([as_numbers(inputs[name], kind) for name, kind in kinds.items()])
    values /= np.fmax(np.fmax.reduce(np.abs(values)), 1e-300)  # so that squares do not overflow
    words = {"numeric": ("low", "high"), "date": ("early", "late")}
    effects = _effects(pd.DataFrame(values), clusters)[1].T.tolist()
    return [
        [Trait(abs(effect), f"{words[kind][effect > 0]} {name}") for effect in own]
        for (name, kind), own in zip(kinds.items(), effects, strict=True)
    ]


def _level_traits(name: str, column: pd.Series, clusters: np.ndarray) -> list[Trait]:
    common = column.value_counts().index[:50]
    if common.empty:
        return [Trait(0, "")] * (clusters.max() + 1)
    marks = pd.DataFrame(dict(enumerate((column == x).where(column.notna()) for x in common)))
    shares, effects = _effects(marks.astype(float), clusters)
    return [
        Trait(effects[cluster, at], f"{name} = {common[at]} ({shares[cluster, at]:.0%})")
        for cluster, at in enumerate(effects.argmax(axis=1))
    ]


def _effects(values: pd.DataFrame, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's means, and their standardised differences from the other rows' means."""
    groups = values.groupby(clusters)
    sums, counts = groups.sum(), groups.count()
    means, others = sums / counts, (sums.sum() - sums) / (counts.sum() - counts)
    deviations = values.std().where(values.max() > values.min())
    effects = ((means - others) / deviations).replace([np.inf, -np.inf], np.nan)
    return means.to_numpy(), effects.fillna(0).to_numpy()
