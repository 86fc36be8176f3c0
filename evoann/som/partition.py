"""Dividing a trained map's nodes into clusters. The cluster -1 marks a deleted node.

A sample of the rows is clustered, and each node joins the cluster of most of its rows. HDBSCAN
(Campello and others, 2013) finds clusters of any shape that are separated by gaps. A search for
empty hyperplanes finds straight gaps that are too narrow for it. If neither finds a gap, k-means
cuts the rows into segments. Last, a Gaussian mixture looks for clusters that touch.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.errors import InputError
from evoann.som.competition import match
from evoann.som.training import FIXED_SEED, spread_rows

_MOST_ROWS = 2000  # The size of the sample that is clustered.

# HDBSCAN: a cluster's least share of the rows, its min_samples, and the largest share of noise.
_SMALLEST_SHARE, _NEIGHBOURS, _MOST_NOISE = 0.02, 10, 0.25

_MOST_GAP_ROWS, _MOST_GAP_COLUMNS = 5000, 32  # The limits of the search for straight gaps.
_FLANK = 0.1  # A gap is compared with this share of the rows on each side of it.
_MOST_TIES = 0.05  # A column is continuous if no value fills a larger share of its cells.
_WINDOWS = (0.001, 0.005, 0.02)  # The shares of the rows that a valley may hold; a gap, the first.
_MOST_REFINED = 4  # The number of valleys that are turned in search of a gap.
_MOST_GAPS = 6

_MOST_SEGMENTS = 12
_MOST_JUDGED = 1000  # The rows on which a silhouette is computed.
_NEARLY = 0.95  # In a plane, the fewest segments with this share of the best silhouette win.
_GRAPH_NEIGHBOURS, _LEAST_EIGENVALUE = 15, 0.003

_LEAST_WEIGHT = 0.15  # The least share of the rows in a component of the Gaussian mixture.


class Gaps(NamedTuple):
    """Straight gaps between clusters.

    A narrow gap can run between the rows of one node, so a node has a cluster for each side.
    """

    planes: np.ndarray
    """(gaps, width + 1): the w and b of each gap's hyperplane, w @ row = b."""
    clusters: np.ndarray
    """(2**gaps, nodes): the cluster of a node's rows on each combination of sides."""

    def clusters_of(self, rows: np.ndarray, winners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's cluster. A missing cell is filled from the row's node."""
        sides, partial = _sides(rows, self.planes), np.isnan(rows).any(axis=1)
        filled = np.where(np.isnan(rows[partial]), weights[winners[partial]], rows[partial])
        sides[partial] = _sides(filled, self.planes)
        return self.clusters[sides, winners]


class Partition(NamedTuple):
    clusters: np.ndarray
    """(nodes,): each node's cluster."""
    silhouette: float | None = None
    """The silhouette, if no gap was found and the clusters are only segments."""
    gaps: Gaps | None = None


def clusters_by_wins(hits: np.ndarray, count: int | None, min_wins: int | None) -> np.ndarray:
    """Make a cluster of each node with enough wins, or of the `count` nodes with the most."""
    ranked = np.argsort(-hits, kind="stable")
    if count is None:
        fewest = hits.mean() / 2 if min_wins is None else min_wins
        count = max(int((hits >= fewest).sum()), 1)
    _check_count(count, int(np.count_nonzero(hits)))
    clusters = np.full(len(hits), -1)
    clusters[ranked[:count]] = np.arange(count)
    return clusters


def _check_count(count: int, n_nodes: int) -> None:
    if count > n_nodes:
        raise InputError(
            f"{count:,} clusters were asked for, but only {n_nodes:,} of the map's nodes win any "
            "row. Ask for fewer clusters, or choose a larger shape."
        )


def clusters_by_valleys(
    rows: np.ndarray,
    found_rows: np.ndarray,
    winners: np.ndarray,
    weights: np.ndarray,
    category_steps: np.ndarray,
    count: int | None,
) -> Partition:
    """Cluster the nodes by the density of the `rows` whose numbers are in `found_rows`.

    `winners` is each row's nearest node. `category_steps` (width,) is the height of each one-hot
    input, and 0 for a number. `count` is the number of clusters, if the user has chosen one.
    """
    planes = _straight_gaps(rows[found_rows[spread_rows(len(found_rows), _MOST_GAP_ROWS)]])
    some = found_rows[spread_rows(len(found_rows), max(_MOST_ROWS, 10 * (count or 0)))]
    winners = winners[some]
    _check_count(count or 1, len(np.unique(winners)))
    # A missing cell is filled from its row's node. Filled cells pile up on the nodes and would
    # look like clusters, so a column that is more than half missing is left out.
    is_missing = np.isnan(rows[some])
    missing_shares = is_missing.mean(axis=0)
    is_used = missing_shares <= max(0.5, missing_shares.min())
    filled = np.where(is_missing, weights[winners], rows[some])
    rows = filled.astype(float) * is_used
    blurred = _blurred(rows, category_steps)
    labels, sides = _hdbscan_labels(blurred, rows), _sides(filled, planes)
    if len(planes):
        labels = _divided(labels, sides)
    partition = _by_vote(labels, winners, weights, planes, sides)
    found = 1 + (partition.gaps or partition).clusters.max()
    if found < 2 or count not in (None, found):
        labels, silhouette = _segments(rows, blurred - rows, winners, count)
        partition = Partition(_numbered(_node_labels(labels, winners, weights)), silhouette)
    # The means of a uniform cluster's two halves are sqrt(12) of their standard deviations apart,
    # so clusters must be further apart than that. To replace segments, they must be 4 apart.
    least = 12**0.5 if partition.silhouette is None else 4
    if count is None and (finer := _mixture_labels(blurred, rows, labels, least)) is not None:
        return Partition(_numbered(_node_labels(finer, winners, weights)))
    return partition


def _by_vote(
    labels: np.ndarray,
    winners: np.ndarray,
    weights: np.ndarray,
    planes: np.ndarray,
    sides: np.ndarray,
) -> Partition:
    """Give each node the most common label of its rows, separately on each side of `planes`."""
    if labels.max() < 0:
        return Partition(np.zeros(len(weights), int))
    # A combination of sides that holds no labelled row gets the vote of all rows.
    table = np.tile(_node_labels(labels, winners, weights), (2 ** len(planes), 1))
    if not len(planes):
        return Partition(_numbered(table[0]))
    for side in np.unique(sides[labels >= 0]):
        table[side] = _node_labels(labels[sides == side], winners[sides == side], weights)
    gaps = Gaps(planes, _numbered(table))
    return Partition(gaps.clusters_of(weights, np.arange(len(weights)), weights), gaps=gaps)


def _node_labels(labels: np.ndarray, winners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The most common label of each node's rows. A node with none copies its nearest node."""
    votes = np.zeros((len(weights), labels.max() + 1))
    np.add.at(votes, (winners[labels >= 0], labels[labels >= 0]), 1)
    voted = np.flatnonzero(votes.any(axis=1))
    nearest = voted[match(weights, weights[voted]).nodes[:, 0]]
    nearest[voted] = voted
    return votes[nearest].argmax(axis=1)


def _numbered(labels: np.ndarray) -> np.ndarray:
    """The labels renumbered as 0, 1, 2, ... with no number skipped."""
    return np.searchsorted(np.unique(labels), labels)


def _sides(rows: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """A number for each row, whose bit i says on which side of hyperplane i the row lies."""
    is_beyond = np.einsum("ij,gj->ig", rows, planes[:, :-1]) > planes[:, -1]
    return is_beyond @ (1 << np.arange(len(planes)))


def _divided(labels: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Split each cluster by its rows' `sides`. Parts too small to be clusters get the label -1."""
    if labels.max() < 1:  # HDBSCAN found no gap, so no row counts as noise.
        labels = np.zeros_like(labels)
    pairs = labels * (sides.max() + 1) + sides
    _, parts, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.where((labels >= 0) & (sizes[parts] >= _smallest_cluster(len(labels))), parts, -1)


def _smallest_cluster(n_rows: int) -> int:
    return max(int(_SMALLEST_SHARE * n_rows), _NEIGHBOURS)


def _blurred(rows: np.ndarray, category_steps: np.ndarray) -> np.ndarray:
    """Add uniform noise to each column, as wide as the smallest step between its values.

    Any column of categories or whole numbers has empty gaps between its values. The noise fills
    those, and leaves only the gaps that several columns share.
    """
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.nan_to_num(np.where(gaps > 1e-6, gaps, np.inf).min(axis=0, initial=np.inf), posinf=0)
    steps = np.where(category_steps > 0, 2 * category_steps, steps)
    return rows + steps * np.random.default_rng(FIXED_SEED).uniform(-0.5, 0.5, rows.shape)


def _hdbscan_labels(blurred: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row's cluster, or -1 for noise. If too many rows are noise, all get -1."""
    from sklearn.cluster import HDBSCAN

    own = places = np.arange(len(rows))
    # Where the noise is too small to spread duplicate rows, they would look like dense clusters.
    if np.median(np.abs(blurred - rows)) < 0.01:
        _, own, places = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    if len(own) >= 2 * _NEIGHBOURS:
        smallest = _smallest_cluster(len(own))
        search = "brute" if rows.shape[1] > 10 else "auto"
        options = {"algorithm": search, "allow_single_cluster": True, "copy": True}
        labels = HDBSCAN(smallest, _NEIGHBOURS, **options).fit_predict(blurred[own])
        if np.mean(labels < 0) <= _MOST_NOISE:
            return labels[places.ravel()]
    return np.full(len(rows), -1)


def _straight_gaps(rows: np.ndarray) -> np.ndarray:
    """(gaps, width + 1): the hyperplanes through significant gaps in the continuous columns.

    Rows are projected on each column and each independent component. A projection with a valley
    is turned until the valley is emptiest, as for a minimum density hyperplane (Pavlidis, Hofmeyr
    and Tasoulis, 2016). The continuous columns must hold most of the table's variance.
    """
    from scipy.special import gammaln
    from sklearn.decomposition import FastICA

    no_planes = np.empty((0, rows.shape[1] + 1), np.float32)
    columns = [at for at, column in enumerate(rows.T) if _is_continuous(column)]
    # A gap in a small part of the table would override the structure of all its other columns.
    variances = pd.DataFrame(rows).var().fillna(0).to_numpy()
    if variances[columns].sum() <= variances.sum() / 2 or len(columns) > _MOST_GAP_COLUMNS:
        return no_planes
    points = pd.DataFrame(rows[:, columns]).dropna().drop_duplicates().to_numpy(float)
    if len(points) < max(_NEIGHBOURS / _FLANK, 10 * len(columns)):
        return no_planes
    points = _blurred(points, np.zeros(len(columns)))
    # A few far outliers would decide the independent components, so the outer 1% is left out.
    radii = np.linalg.norm((points - points.mean(axis=0)) @ _whitening(points), axis=1)
    points = points[radii <= np.quantile(radii, 0.99)]
    mean, whitening = points.mean(axis=0), _whitening(points)
    white = (points - mean) @ whitening
    ica = FastICA(whiten=False, fun=_cube, max_iter=20, random_state=0).fit(white)
    directions = np.vstack([ica.components_, np.linalg.pinv(whitening).T])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # n rows in d dimensions can be divided by about C(n, d) hyperplanes. Bonferroni's correction
    # for all of them, at the level 1%, sets how unlikely a gap must be.
    n, d = white.shape
    least = gammaln(n + 1) - gammaln(d + 1) - gammaln(n - d + 1) + np.log(100)
    valleys = [
        (surprise, offset, direction)
        for direction in directions
        for surprise, offset in _valleys(white @ direction, _WINDOWS, np.log(n))
    ]
    gaps: list[np.ndarray] = []
    halves: list[np.ndarray] = []
    valleys.sort(key=lambda valley: -valley[0])
    for _, offset, direction in valleys[:_MOST_REFINED]:
        direction = _emptiest_direction(white, direction, offset)
        for _, middle in _valleys(white @ direction, _WINDOWS[:1], least):
            half = white @ direction > middle
            if all(_FLANK / 2 < np.mean(half == other) < 1 - _FLANK / 2 for other in halves):
                gap = np.zeros(rows.shape[1] + 1, np.float32)
                gap[columns] = normal = whitening @ direction
                gap[-1] = middle + normal @ mean
                gaps.append(gap)
                halves.append(half)
    return np.vstack([no_planes, *gaps[:_MOST_GAPS]])


def _cube(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """FastICA's contrast "cube" and its mean derivative. Products are much faster than its x**3."""
    squares = values * values
    return squares * values, 3 * squares.mean(axis=-1)


def _whitening(points: np.ndarray) -> np.ndarray:
    """(width, rank): the matrix that gives centred `points` the identity as their covariance."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    is_spanned = variances > 1e-8 * variances.max()
    return axes[:, is_spanned] / np.sqrt(variances[is_spanned])


def _is_continuous(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    if 2 * len(known) <= len(column):
        return False
    return np.unique(known, return_counts=True)[1].max() <= _MOST_TIES * len(known)


def _valleys(
    places: np.ndarray, shares: tuple[float, ...], least: float
) -> list[tuple[float, float]]:
    """(-log p, position) of each valley among the numbers `places` whose -log p exceeds `least`.

    A window of k spacings between sorted numbers is compared with the wider of its two flanks of
    m spacings. Under an even density, window / (window + flank) has the distribution Beta(k, m).
    A density with one peak is never thinner in a window than in both of its flanks.
    """
    from scipy.special import betainc

    ordered, flank = np.sort(places), int(_FLANK * len(places))
    candidates = []
    for share in shares:
        window = 1 + int(share * len(places))
        starts = np.arange(flank, len(places) - flank - window)
        low, high = ordered[starts], ordered[starts + window]
        wider = np.maximum(low - ordered[starts - flank], ordered[starts + window + flank] - high)
        ratios = (high - low) / (wider + 1e-12)
        # Valleys are at least a flank apart, so only the best window of each tenth is tested.
        tenths = np.arange(len(starts) // 10 * 10).reshape(10, -1)
        best = tenths[:, 0] + ratios[tenths].argmax(axis=1)
        surprises = -np.log(betainc(flank, window, 1 / (1 + ratios[best])) + 1e-300)
        candidates += [
            (surprise, starts[at] + window // 2, (low[at] + high[at]) / 2)
            for surprise, at in zip(surprises, best, strict=True)
            if surprise > least
        ]
    found: dict[int, tuple[float, float]] = {}
    for surprise, rank, middle in sorted(candidates, reverse=True):
        if all(abs(rank - other) > flank for other in found):
            found[rank] = surprise, middle
    return list(found.values())


def _emptiest_direction(points: np.ndarray, direction: np.ndarray, offset: float) -> np.ndarray:
    """Turn the hyperplane `direction @ x = offset` to a local minimum of the density on it.

    The density is a Gaussian kernel estimate. Its bandwidth shrinks, so that the hyperplane first
    finds the valley and then its deepest line.
    """
    from scipy.optimize import minimize

    def density(plane: np.ndarray, near: np.ndarray, width: float) -> tuple[float, np.ndarray]:
        length = np.linalg.norm(plane[:-1])
        distances = near @ plane / length
        kernels = np.exp(-0.5 * np.square(distances / width))
        slopes = -kernels * distances / width**2
        gradient = slopes @ near / length
        gradient[:-1] -= slopes @ distances * plane[:-1] / length**2
        return kernels.sum(), gradient

    plane, extended = np.append(direction, offset), np.column_stack([points, -np.ones(len(points))])
    for width in (0.08, 0.04, 0.02):
        # The density is lowest outside the data, so the hyperplane may move only a little.
        bounds = np.column_stack([plane - 2 * width, plane + 2 * width])
        options = {"jac": True, "bounds": bounds, "options": {"maxiter": 15}}
        plane = minimize(density, plane, (extended, width), "L-BFGS-B", **options).x
        plane /= np.linalg.norm(plane[:-1])
    return plane[:-1]


def _mixture_labels(
    blurred: np.ndarray, rows: np.ndarray, labels: np.ndarray, least: float
) -> np.ndarray | None:
    """Find clusters that touch, with a mixture of Gaussians that share one covariance.

    Components are added while all their means stay `least` standard deviations apart. Returns
    None if that gives no more clusters than `labels` has.
    """
    from scipy.spatial.distance import pdist
    from sklearn.metrics import adjusted_rand_score
    from sklearn.mixture import GaussianMixture

    known, finer = labels >= 0, None
    first, floor = len(np.unique(labels[known])), 0.02 * rows.var(axis=0).mean() + 1e-9
    if len(rows) <= 10 * rows.shape[1]:  # Too few rows to estimate a covariance.
        return None
    for count in range(first, int(1 / _LEAST_WEIGHT) + 1):
        options = {"covariance_type": "tied", "reg_covar": floor, "n_init": 3, "random_state": 0}
        mixture = GaussianMixture(count, **options).fit(blurred)
        if count == first:  # The mixture must agree with `labels`. On rings, for one, it does not.
            if adjusted_rand_score(labels[known], mixture.predict(rows[known])) < 0.9:
                break
            continue
        apart = pdist(mixture.means_ @ mixture.precisions_cholesky_).min()
        if apart < least or mixture.weights_.min() < _LEAST_WEIGHT:
            break
        finer = mixture.predict(rows)
    return finer


def _segments(
    rows: np.ndarray, blur: np.ndarray, winners: np.ndarray, count: int | None
) -> tuple[np.ndarray, float]:
    """Each row's k-means segment, and the silhouette. `blur` is noise that breaks up ties."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    rows, some = _unskewed(rows), spread_rows(len(rows), _MOST_JUDGED)
    most = min(_MOST_SEGMENTS, len(np.unique(rows[some], axis=0)), len(rows) // 5)
    # For a given count, a node's rows stay together, so that no segment loses the nodes' vote.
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
    else:  # In two dimensions the graph's spectrum reflects the data's outline, not its clusters.
        best = np.argmax(silhouettes >= _NEARLY * silhouettes.max())
    return cuts[best], float(silhouettes[best])


def _graph_scores(rows: np.ndarray, cuts: list[np.ndarray]) -> np.ndarray:
    """Score cuts into 2, 3, ... segments on the nearest-neighbour graph: modularity * eigengap.

    The silhouette alone mostly picks two segments, or splits off a few outliers. Modularity is
    high where few links cross a cut. With k clusters, the Laplacian's eigenvalues jump after the
    k-th. Their square roots are compared, as those bound a cut's cost in Cheeger's inequality.
    """
    from scipy.sparse import identity
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import eigsh
    from sklearn.neighbors import kneighbors_graph

    links = kneighbors_graph(rows, min(_GRAPH_NEIGHBOURS, len(rows) // 2))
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
    """Shorten long tails by a Yeo-Johnson transform, or k-means would only split off the tails."""
    spread = rows.std(axis=0)
    scores = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    skew = (scores**3).mean(axis=0)
    tail = scores[:, is_long := np.abs(skew) > 1] * np.sign(skew[is_long])
    tail = np.where(tail > 0, np.log1p(np.abs(tail)), tail - tail**2 / 2)
    rows = rows.copy()
    rows[:, is_long] = tail / tail.std(axis=0) * spread[is_long]
    return rows
