"""The settings of a self-organizing map."""

from typing import Annotated, Literal

from pydantic import Field

from evoann.settings import settings

Side = Annotated[int, Field(ge=1)]


@settings
class MapOptions:
    shape: tuple[Side, Side] | None = None
    """Rows and columns of nodes. Default: a square of about 5 x sqrt(rows) nodes."""
    grid: Literal["rectangular", "hexagonal"] = "hexagonal"
    """How the nodes are laid out."""
    toroidal: bool = False
    """Whether opposite edges of the map are joined."""
    epochs: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    """Passes over the rows."""
    training: Literal["batch", "online"] = "batch"
    """Whether nodes move once an epoch, or after every row."""
    init: Literal["pca", "random"] = "pca"
    """Where nodes start: on the plane of the two main directions, or on random rows."""
    radius: Annotated[float, Field(ge=0)] | None = None
    """The first width of the neighbourhood, in nodes. Default: a third of the longer side."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The first step of online training, as a share of the way to the row."""
    scale: bool = True
    """Whether numeric columns are standardised."""
    clustering: Literal["valleys", "wins"] = "valleys"
    """Whether clusters are regions parted by density valleys, or single nodes with enough wins."""
    clusters: Annotated[int, Field(ge=1)] | None = None
    """How many clusters to make. Default: as many as the data shows, or the best segments."""
    min_wins: Annotated[int, Field(ge=1)] | None = None
    """Clustering by wins deletes nodes with fewer. Default: half of an even share of the rows."""
