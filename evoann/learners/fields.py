"""Value types that several learners' settings share."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Population = Annotated[int, Field(ge=4)]
BatchSize = PositiveInt | Literal["auto", "full"]
