"""`evoann cluster`: find and describe the groups in a table."""

from pathlib import Path
from typing import Any

import evoann
from evoann.cli.options import JobsFlag, JsonFlag, SeedFlag, flags
from evoann.cli.output import show_result
from evoann.data.reading.read_options import ReadOptions
from evoann.data.table_options import DataOptions
from evoann.settings import names_of
from evoann.som.map_options import MapOptions
from evoann.storage.folders import free_folder

_FOR_PREDICTION = set(names_of(DataOptions)) - {*names_of(ReadOptions), "task", "rare"}


@flags({"Map": [MapOptions], "Data": [DataOptions]}, without=_FOR_PREDICTION)
def cluster(
    data: str,
    /,
    *,
    out: Path | None = None,
    target: str | None = None,
    seed: SeedFlag = 0,
    jobs: JobsFlag = -1,
    json: JsonFlag = False,
    **settings: Any,
) -> None:
    """Find and describe the groups in a table with a self-organizing map.

    Parameters
    ----------
    data
        A table, or the name of a built-in data set.
    out
        The folder for the page, plots, clustered rows and map. Default: runs/results/NAME.
    target
        A column to keep out of training, and to compare the clusters with.
    """
    from evoann.data.sources import source_name
    from evoann.som.clustering import CLUSTER_FILES, PAGE

    folder = out or free_folder(source_name(data), CLUSTER_FILES)
    settings["target"] = target or ()
    clustering = evoann.cluster(data, out=folder, seed=seed, n_jobs=jobs, **settings)
    note = f"Wrote {folder / PAGE}, with the plots, clusters.csv and map.evoann beside it."
    show_result(clustering, json, note, folder=folder)
