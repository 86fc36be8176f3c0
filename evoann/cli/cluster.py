"""`evoann cluster`: find and describe the groups in a table."""

import re
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import evoann
from evoann.cli.options import JobsFlag, JsonFlag, ReadFlags, SeedFlag, flag_values
from evoann.cli.output import show_result
from evoann.data.table_options import PredictionTask
from evoann.errors import InputError
from evoann.settings import settings
from evoann.som.map_options import MapOptions
from evoann.storage.folders import free_folder


@settings
class MapText(MapOptions):
    """`MapOptions` as they are typed on a command line."""

    shape: str | None = None  # type: ignore[assignment]
    """The numbers of rows and columns of nodes, such as 20x20."""

    def parsed(self) -> MapOptions:
        values: dict[str, Any] = dict(vars(self))
        if self.shape is not None:
            if not (sides := re.fullmatch(r"(\d{1,9})\s*[xX,]\s*(\d{1,9})", self.shape.strip())):
                raise InputError(f"--shape takes ROWSxCOLUMNS, such as 20x20, not {self.shape!r}.")
            values["shape"] = tuple(map(int, sides.groups()))
        return MapOptions(**values)


def cluster(
    data: str,
    /,
    *,
    out: Path | None = None,
    target: str | None = None,
    task: PredictionTask | None = None,
    rare: int = 5,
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
    target
        A column to keep out of training, and to compare the clusters with.
    task
        Whether the target holds classes or a quantity, if the guess is wrong.
    rare
        Pool categories with fewer rows than this, and under 1% of them. 0 pools none.
    """
    from evoann.data.sources import source_name
    from evoann.som.clustering import CLUSTER_FILES, PAGE

    folder = out or free_folder(source_name(data), CLUSTER_FILES)
    settings = flag_values((layout or MapText()).parsed(), reading)
    settings |= {"target": target or (), "task": task, "rare": rare}
    clustering = evoann.cluster(data, out=folder, seed=seed, n_jobs=jobs, **settings)
    note = f"Wrote {folder / PAGE}, with the plots, clusters.csv and map.evoann beside it."
    show_result(clustering, json, note, folder=folder)
