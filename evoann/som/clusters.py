"""From a trained map to a cluster for each node. -1 marks a node that is deleted."""

import numpy as np

from evoann.errors import InputError
from evoann.som.competition import match
from evoann.som.groups import Groups
from evoann.som.patches import count_contacts, grow_patches
from evoann.som.sample import Sample
from evoann.som.valleys import redraw_border, valley_evidence

MOST_ASKED = 200
_RANKS = 4
_REFITS = 3


def clusters_by_wins(hits: np.ndarray, count: int | None, min_wins: int | None) -> np.ndarray:
    """Each node with enough wins is a cluster, or else each of the `count` with the most."""
    ranked = np.argsort(-hits, kind="stable")
    if count is None:
        fewest = hits.mean() / 2 if min_wins is None else min_wins
        count = max(int((hits >= fewest).sum()), 1)
    _check_count(count, int(np.count_nonzero(hits)))
    clusters = np.full(len(hits), -1)
    clusters[ranked[:count]] = np.arange(count)
    return clusters


def clusters_by_valleys(
    sample: Sample, weights: np.ndarray, hits: np.ndarray, count: int | None, n_jobs: int | None
) -> np.ndarray:
    """Join nodes, those that share the most rows first, unless a density valley parts them."""
    if count is not None and count > MOST_ASKED:
        raise InputError(
            f"Clustering by valleys makes up to {MOST_ASKED} clusters on request. "
            "Ask for fewer clusters, or cluster by wins."
        )
    live = hits.nonzero()[0]
    nearest = match(sample.rows, weights[live], _RANKS, n_jobs).nodes
    if not (wins := np.bincount(nearest[:, 0], minlength=len(live))).all():
        live = live[wins > 0]
        nearest = match(sample.rows, weights[live], _RANKS, n_jobs).nodes
    _check_count(count or 1, len(live))
    winners, contacts = nearest[:, 0], count_contacts(nearest, weights[live])
    # Patches to spare leave a choice of where to cut, should there be too few valleys.
    patches, contacts = grow_patches(contacts, np.bincount(winners), count + 20 if count else 1)
    groups = Groups(sample, patches[winners], contacts)
    groups.join_until_valleys()
    if count is not None:
        groups.make(count)
    settled = groups.owner[patches]
    for pair in groups.borders():
        settled = _settle_border(settled, *pair, nearest, sample.blurred, count is not None)
    clusters = np.full(len(weights), -1)
    clusters[live] = np.unique(settled, return_inverse=True)[1]
    return clusters


def _check_count(count: int, n_nodes: int) -> None:
    if count > n_nodes:
        raise InputError(
            f"{count:,} clusters need as many nodes that win rows, and the map has {n_nodes:,}. "
            "Ask for fewer clusters, or choose a larger shape."
        )


def _settle_border(
    groups: np.ndarray, a: int, b: int, nearest: np.ndarray, rows: np.ndarray, asked: bool
) -> np.ndarray:
    """Straighten a border that was `asked` for or has a straight valley, unless it cuts a shape."""

    def rows_on_borders(groups: np.ndarray) -> int:
        return int(np.count_nonzero(groups[nearest[:, 1:]] != groups[nearest[:, :1]]))

    first, second = (np.flatnonzero(groups[nearest[:, 0]] == group) for group in (a, b))
    if not asked and valley_evidence(rows[first], rows[second], len(rows), _REFITS) < 0:
        return groups
    both, moved = np.concatenate([first, second]), groups.copy()
    nodes, past = nearest[both, 0], redraw_border(rows[both], np.arange(len(both)) >= len(first))
    moved[nodes] = np.where(np.bincount(nodes, past - 0.5)[nodes] > 0, b, a)
    sound = a in moved and b in moved and rows_on_borders(moved) <= 2 * rows_on_borders(groups)
    return moved if sound else groups
