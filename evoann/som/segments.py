"""The best segments of rows that no gaps part: k-means, with its count chosen by three criteria."""

import numpy as np
import pandas as pd

from evoann.som.start import FIXED_SEED, spread_rows

_MOST_SEGMENTS, _MOST_JUDGED, _NEARLY = 12, 1000, 0.95
_NEIGHBOURS, _LEAST_EIGENVALUE = 15, 0.003


def segments(
    rows: np.ndarray, blur: np.ndarray, winners: np.ndarray, count: int | None
) -> tuple[np.ndarray, float]:
    """A segment for each of `rows`, and their silhouette. `blur` is noise that breaks up ties."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    rows, some = _unskewed(rows), spread_rows(len(rows), _MOST_JUDGED)
    most = min(_MOST_SEGMENTS, len(np.unique(rows[some], axis=0)), len(rows) // 5)
    # A count that is asked for must be met, so the rows of a node stay together.
    points = pd.DataFrame(rows).groupby(winners).transform("mean").to_numpy() if count else rows
    cuts = [
        KMeans(size, n_init=3, random_state=0).fit_predict(points)
        for size in ([count] if count else range(2, most + 1))
    ]
    if not cuts:
        return np.zeros(len(rows), int), 0.0
    distances = pairwise_distances(rows[some])
    silhouettes = np.zeros(len(cuts))
    for at, cut in enumerate(cuts):
        if 1 < len(np.unique(cut[some])) < len(some):
            silhouettes[at] = max(silhouette_score(distances, cut[some], metric="precomputed"), 0)
    if len(cuts) > 1 and rows.shape[1] > 2:
        best = np.argmax(silhouettes * _graph_scores(rows + blur, cuts))
    else:  # In a plane the graph is a sheet, whose spectrum tells of its outline, not its groups.
        best = np.argmax(silhouettes >= _NEARLY * silhouettes.max())
    return cuts[best], float(silhouettes[best])


def _graph_scores(rows: np.ndarray, cuts: list[np.ndarray]) -> np.ndarray:
    """For cuts into 2, 3, ... on the graph of nearest neighbours: modularity times eigengap.

    The silhouette alone mostly picks two, or splits off a few outliers. Modularity is high where
    few links cross a cut. The Laplacian's eigenvalues jump after as many as there are groups.
    By Cheeger's inequality, it is their square roots that bound the cost of a cut.
    """
    from scipy.sparse import identity
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import eigsh
    from sklearn.neighbors import kneighbors_graph

    links = kneighbors_graph(rows, min(_NEIGHBOURS, len(rows) // 2))
    links = (links + links.T) / (2 * links.sum())
    start = np.random.default_rng(FIXED_SEED).random(len(rows))
    # Shifted by 1, since the solver's tolerance is relative and some eigenvalues are 0.
    shifted = identity(len(rows)) - laplacian(links, normed=True)
    found = eigsh(shifted, len(cuts) + 2, which="LA", v0=start, tol=1e-5)[0]
    spectrum = np.sort(1 - found)[1:] + _LEAST_EIGENVALUE
    members = (np.eye(cut.max() + 1)[cut] for cut in cuts)
    between = (own.T @ (links @ own) for own in members)
    modularity = [shares.trace() - np.square(shares.sum(axis=0)).sum() for shares in between]
    return np.maximum(modularity, 0) * np.sqrt(spectrum[1:] / spectrum[:-1])


def _unskewed(rows: np.ndarray) -> np.ndarray:
    """Long tails are drawn in by Yeo and Johnson's logarithm, or they would be the segments."""
    spread = rows.std(axis=0)
    scores = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    skew = (scores**3).mean(axis=0)
    tail = scores[:, is_long := np.abs(skew) > 1] * np.sign(skew[is_long])
    tail = np.where(tail > 0, np.log1p(np.abs(tail)), tail - tail**2 / 2)
    rows = rows.copy()
    rows[:, is_long] = tail / tail.std(axis=0) * spread[is_long]
    return rows
