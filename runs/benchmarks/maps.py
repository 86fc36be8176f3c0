"""Self-organizing maps beside XPySom and MiniSom: seconds, errors and memory at 10 epochs.

evoann's seconds are a whole `fit`: scaling, training and both errors, without clusters. A peer's
are its training alone, with its default schedule; MiniSom starts from PCA and a neighbourhood as
wide as ours. All maps are rectangular, and their errors are measured here by one brute-force
function. The rows are ten standardised Gaussian blobs. MiniSom costs the same for every row, so it
trains on a part of the larger tables and its seconds are scaled up; its errors are given only where
it saw every row. With --whole it sees every row of every table, which takes minutes.
"""

import sys
from functools import partial

import measure
import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from xpysom import XPySom

from evoann import SelfOrganizingMap

EPOCHS = 10
SHAPES = [(2_000, 8, 10), (20_000, 32, 20), (100_000, 64, 30)]
"""Rows, features, and the map's side."""
MINISOM_ROWS = 2_000

MILLION = """
import sys
import numpy as np
from evoann import SelfOrganizingMap
X = np.random.default_rng(0).standard_normal((int(sys.argv[1]), 32))
SelfOrganizingMap((30, 30)).fit(X[: int(sys.argv[2])])
"""


def errors(X, weights):
    """The quantisation and topographic errors, on at most 10,000 rows."""
    distances = cdist(X[:10_000], weights.reshape(-1, X.shape[1]))
    rows, columns = np.divmod(np.argpartition(distances, 1)[:, :2], weights.shape[1])
    apart = np.maximum(np.ptp(rows, axis=1), np.ptp(columns, axis=1)) > 1
    return distances.min(axis=1).mean(), apart.mean()


def ours(X, side, training="batch"):
    som = SelfOrganizingMap((side, side), epochs=EPOCHS, grid="rectangular", training=training)
    return som.fit(X).weights_


def xpysom(X, side):
    som = XPySom(side, side, X.shape[1], random_seed=0, xp=np)
    som.train(X, EPOCHS)
    return som.get_weights()


def minisom(X, side):
    """The seconds of training, and the weights."""
    som = MiniSom(side, side, X.shape[1], sigma=side / 4, random_seed=0)
    som.pca_weights_init(X)
    seconds, _ = measure.timed(lambda: som.train(X, EPOCHS, random_order=True, use_epochs=True))
    return seconds, som.get_weights()


def repeated(call, times):
    return len([call() for _ in range(times)])


def compare(n_rows, n_features, side, minisom_rows, repeats):
    X = make_blobs(n_rows, n_features, centers=10, random_state=0)[0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    work, maps = f"{n_rows:,} x {n_features}, {side}x{side}", {}
    calls = {
        "evoann": lambda: maps.update({"evoann": ours(X, side)}),
        "XPySom": lambda: maps.update({"XPySom": xpysom(X, side)}),
        "online": lambda: maps.update({"evoann, row by row": ours(X, side, "online")}),
    }
    seconds = measure.median_seconds(calls, repeats, warm_up=n_rows < 50_000)
    part = X[:minisom_rows]
    slow, weights = minisom(part, side)
    slow *= n_rows / len(part)
    if len(part) == n_rows:
        maps["MiniSom"] = weights
    speeds = [
        {"work": work} | measure.versus(seconds["evoann"], {"XPySom": seconds["XPySom"]}),
        {"work": work} | measure.versus(seconds["evoann"], {"MiniSom": slow}),
        {"work": f"{work}, row by row"} | measure.versus(seconds["online"], {"MiniSom": slow}),
    ]
    if seconds["evoann"] < 0.01:  # One such call after a pause mostly measures cold caches.
        loops = {name: partial(repeated, calls[name]) for name in ("evoann", "XPySom")}
        rates = measure.steady_rates(loops, quick=repeats == 1)
        cells = measure.versus(1 / rates["evoann"], {"XPySom": 1 / rates["XPySom"]})
        speeds.append({"work": f"{work}, in a loop"} | cells)
    measured = {name: errors(X, weights) for name, weights in maps.items()}
    best = min(error for name, (error, _) in measured.items() if not name.startswith("evoann"))
    quality = [
        {"work": work, "map": name, "topographic error": torn, "quantisation error": error}
        | {"ratio": error / best}
        for name, (error, torn) in measured.items()
    ]
    return speeds, quality


def memory(n_rows):
    """Peak memory beyond that of a process which holds the same rows and fits 1,000 of them."""
    small, whole = (
        measure.run_process([sys.executable, "-c", MILLION, n_rows, n]) for n in (1_000, n_rows)
    )
    extra = whole.megabytes - small.megabytes
    row = {"work": f"{n_rows:,} x 32, 30x30", "process seconds": whole.seconds}
    return row | {"peak MB": whole.megabytes, "MB beyond the data": extra}


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--whole", action="store_true", help="train MiniSom on every row")
    args = parser.parse_args()
    speeds, quality = [], []
    for shape in SHAPES[: 1 if args.quick else None]:
        large = shape[0] > 50_000
        rows = shape[0] if args.whole else MINISOM_ROWS // (4 if large else 1)
        results = compare(*shape, rows, repeats=1 if args.quick or large else 5)
        speeds += results[0]
        quality += results[1]
    measure.print_table("Self-organizing maps: seconds for 10 epochs", speeds)
    measure.print_table("Self-organizing maps: errors, with the ratio to the best peer's", quality)
    measure.print_table("Self-organizing maps: memory", [memory(10**4 if args.quick else 10**6)])
    measure.print_machine("xpysom", "minisom")
