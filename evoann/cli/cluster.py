"""`evoann cluster`: find and describe the groups in a table."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import evoann
from evoann.cli.options import JobsFlag, JsonFlag, ReadFlags, SeedFlag, flag_values
from evoann.cli.output import show_result
from evoann.data.table_options import DataOptions, PredictionTask
from evoann.docstrings import documented
from evoann.settings import settings
from evoann.som.map_options import MapOptions
from evoann.storage.folders import free_folder


@settings
class MapText(MapOptions):
    """`MapOptions` with the shape as one word, such as 20x20."""

    shape: str | None = None  # type: ignore[assignment]


@documented(DataOptions)
def cluster(
    data: str,
    /,
    *,
    out: Path | None = None,
    target: str | None = None,
    task: PredictionTask | None = None,
    rare: int = DataOptions.rare,
    seed: SeedFlag = 0,
    jobs: JobsFlag = -1,
    json: JsonFlag = False,
    layout: Annotated[MapText | None, Parameter(name="*", group="Map")] = None,
    reading: ReadFlags = None,
) -> None:
    """Find and describe the groups in a table with a self-organizing map.

    Parameters
    ----------
    data
        A table, or the name of a built-in data set.
    out
        The folder for the page, plots, clustered rows and map. Default: runs/results/NAME.
    target : str
        A column to keep out of training, and to compare the clusters with.
    """
    from evoann.data.sources import source_name
    from evoann.som.clustering import CLUSTER_FILES, PAGE

    folder = out or free_folder(source_name(data), CLUSTER_FILES)
    settings = flag_values(layout, reading)
    settings |= {"target": target or (), "task": task, "rare": rare}
    clustering = evoann.cluster(data, out=folder, seed=seed, n_jobs=jobs, **settings)
    note = f"Wrote {folder / PAGE}, with the plots, clusters.csv and map.evoann beside it."
    show_result(clustering, json, note, folder=folder)
