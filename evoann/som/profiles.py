"""What each cluster is like, in the user's own columns and units."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers
from evoann.data.kinds import column_kind
from evoann.explain.influence import average_row

_MOST_TRAITS = 3
_FAINTEST = 0.5


class Trait(NamedTuple):
    effect: float
    """The cluster's difference from the other rows, in the column's deviations."""
    text: str


def profile_clusters(inputs: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    """A row for each cluster: its size, what sets it apart, and its average member."""
    parts = dict(list(inputs.groupby(clusters)))
    numbers = np.searchsorted(list(parts), clusters)
    traits = [_traits(name, column, numbers) for name, column in inputs.items()]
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


def _traits(name: str, column: pd.Series, clusters: np.ndarray) -> list[Trait]:
    """For each cluster, how `column` differs there from the rest of the table."""
    kind = column_kind(column)
    if kind == "numeric" or kind == "date":
        values = pd.DataFrame({name: as_numbers(column, kind)})
        values /= max(values[name].abs().max(), 1e-300)  # so that squares do not overflow
        words = ("low", "high") if kind == "numeric" else ("early", "late")
        effects = _effects(values, clusters)[1][:, 0]
        return [Trait(abs(effect), f"{words[int(effect > 0)]} {name}") for effect in effects]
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
    """Means, and their standardised differences from the other rows': (clusters, columns) each."""
    groups = values.groupby(clusters)
    sums, counts = groups.sum(), groups.count()
    means, others = sums / counts, (sums.sum() - sums) / (counts.sum() - counts)
    deviations = values.std().where(values.max() > values.min())
    effects = ((means - others) / deviations).replace([np.inf, -np.inf], np.nan)
    return means.to_numpy(), effects.fillna(0).to_numpy()
