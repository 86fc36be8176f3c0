"""`evoann.cluster`: find and describe the groups in a table."""

import logging
import os
from pathlib import Path
from typing import Any

from evoann.data.dataset import load_dataset
from evoann.data.options import DataOptions
from evoann.data.reading.table import Request
from evoann.data.sources import Source, load_with_cells, source_name
from evoann.settings import grouped
from evoann.som.clustering import Clustering
from evoann.som.model import fit_som
from evoann.som.options import MapOptions
from evoann.som.page import CLUSTER_FILES, blank_note, write_clusters
from evoann.storage.folders import check_folder

log = logging.getLogger(__name__)


def cluster(
    data: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    **settings: Any,
) -> Clustering:
    """Train a map on a table, and cluster it. With `out`, write the page, plots and rows there.

    `settings` are those of the map and of the data. A `target` is kept out of training, and
    compared with the clusters.
    """
    options, roles = grouped(settings, MapOptions, DataOptions)
    if out:
        check_folder(Path(out), CLUSTER_FILES, [data])
    table = load_with_cells(data, roles, Request(cells=None if out else ()))
    dataset = load_dataset(table.values, roles, name=source_name(data), need_target=False)
    if not roles.target and (kept_out := list(dataset.targets)):
        log.info("Kept out of training, as the target: %s.", ", ".join(map(repr, kept_out)))
    clustering = Clustering(dataset, *fit_som(dataset, options, seed, n_jobs), options, seed)
    for note in blank_note(clustering):
        log.info("%s", note)
    if out:
        write_clusters(clustering, table.cells, Path(out))
    return clustering
