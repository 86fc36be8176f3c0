"""The settings of a self-organizing map."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evoann.errors import InputError
from evoann.settings import settings

Side = Annotated[int, Field(ge=1)]


def _sides(shape: Any) -> Any:
    """Read a shape that is given as text. Any other value is left for pydantic to check."""
    if not isinstance(shape, str):
        return shape
    if not (sides := re.fullmatch(r"(\d{1,9})\s*[xX,]\s*(\d{1,9})", shape.strip())):
        raise InputError(f"The shape must be ROWSxCOLUMNS, such as 20x20, not {shape!r}.")
    return tuple(map(int, sides.groups()))


@settings
class CommonMapOptions:
    """All of `MapOptions` but `clusters`, which a scikit-learn estimator calls `n_clusters`."""

    shape: Annotated[tuple[Side, Side] | None, BeforeValidator(_sides)] = None
    """The numbers of rows and columns of nodes, as a pair or as text such as 20x20. If it is not
    given, the map is a square of about 5 * sqrt(rows of data) nodes, up to 40x40."""
    grid: Literal["rectangular", "hexagonal"] = "hexagonal"
    """Whether the nodes are laid out as squares or as hexagons."""
    toroidal: bool = False
    """Join the opposite edges of the map, so that it has no border."""
    epochs: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    """The number of passes over the rows."""
    training: Literal["batch", "online"] = "batch"
    """With batch, the nodes move once in each epoch. With online, they move after every row."""
    init: Literal["pca", "random"] = "pca"
    """Where the nodes start: on the plane of the first two principal components, or on randomly
    chosen rows."""
    radius: Annotated[float, Field(ge=0)] | None = None
    """The standard deviation of the Gaussian neighbourhood at the start of training, in nodes. If
    it is not given, it is a third of the map's longer side."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of the way to a row that its nearest node moves, at the start of online training.
    Batch training does not use it."""
    scale: bool = True
    """Standardise each numeric column, so that all columns weigh the same."""
    clustering: Literal["valleys", "wins"] = "valleys"
    """With valleys, clusters are regions of the map that are separated by low density. With wins,
    each node that is the nearest to enough rows is a cluster."""
    min_wins: Annotated[int, Field(ge=1)] | None = None
    """When clustering by wins, a node that is the nearest to fewer rows than this is deleted. If
    it is not given, it is half the mean number of rows for each node."""


@settings
class MapOptions(CommonMapOptions):
    """How a self-organizing map is laid out, trained and divided into clusters."""

    clusters: Annotated[int, Field(ge=1)] | None = None
    """The number of clusters. If it is not given, it is found from the data."""
