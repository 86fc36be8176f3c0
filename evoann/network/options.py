"""The settings of a network, and of the error that it is trained to lower."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    WrapValidator,
)

from evoann.network.names import Activation, Init, LossName, Output, Recurrence
from evoann.settings import settings


def _as_layers(value: Any) -> Any:
    """Let 16 stand for (16,), "16,8" for (16, 8), and 0 for no hidden layer."""
    if isinstance(value, str):
        value = [size.strip() for size in value.split(",")]
    sizes = tuple(value) if hasattr(value, "__iter__") else (value,)
    return () if sizes in ((0,), ("0",)) else sizes


def _as_plain_costs(value: Any) -> Any:
    if hasattr(value, "to_dict"):  # A DataFrame, with a row for each true class.
        return value.to_dict("index")
    return value.tolist() if hasattr(value, "tolist") else value


def _described(forms: str) -> WrapValidator:
    """Name every form that a setting may take. Pydantic would only name the first."""

    def validate(value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(f"it should be {forms}") from None

    return WrapValidator(validate)


Hidden = Annotated[tuple[PositiveInt, ...], BeforeValidator(_as_layers)]
ClassWeight = Annotated[
    Literal["balanced"] | dict[Any, NonNegativeFloat],
    _described("'balanced', or a weight of 0 or more for some classes"),
]
Costs = Annotated[
    dict[Any, dict[Any, NonNegativeFloat]] | list[list[NonNegativeFloat]],
    BeforeValidator(_as_plain_costs),
    _described("a matrix or {true class: {predicted class: cost}}, with costs of 0 or more"),
]


@settings
class UnitOptions:
    """The settings that are written alike as flags, in study files and in Python."""

    activation: Activation = "tanh"
    """The hidden units' activation. Only gradient-free learners can train threshold units."""
    output: Output | Literal["auto"] = "auto"
    """The output units. Auto: sigmoid for two classes, softmax for more, linear for regression."""
    bias: bool = True
    """Whether each unit has a bias."""
    init: Init = "glorot"
    """How the first weights are drawn."""
    init_scale: PositiveFloat = 1.0
    """A factor on the first weights."""
    penalty: NonNegativeFloat = 0.0
    """Weight decay for every learner: this times the sum of squared weights joins the loss."""
    recurrent: Recurrence | None = None
    """Read a window step by step, feeding back the hidden units (elman) or outputs (jordan)."""
    unit_per_class: bool = False
    """Give two classes an output unit each, instead of one between them."""
    neighbours: Annotated[int, Field(ge=1)] | None = None
    """Classify by the majority of this many validation rows, those with the nearest outputs."""


@settings
class NetworkOptions(UnitOptions):
    hidden: Hidden = (16,)
    """The number of units in each hidden layer."""
    loss: LossName | Callable[..., float] = "mse"
    """What training lowers: a name, or a function of the outputs and the coded targets."""
    class_weight: ClassWeight | None = None
    """A weight for the rows of each class: "balanced", or {class: weight}."""
    costs: Costs | None = None
    """Lower the mean cost of mistakes: {true class: {predicted class: cost}}, or a matrix with a
    row for each true class and a column for each predicted one, in the order of the classes."""
