"""The settings of a network, and of the loss that it is trained to minimise."""

from collections.abc import Callable, Iterable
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


def _as_layers(value: int | str | Iterable[int]) -> Any:
    """Let 16 stand for (16,), "16,8" for (16, 8), and 0 for no hidden layer."""
    given = [size.strip() for size in value.split(",")] if isinstance(value, str) else value
    sizes = tuple(given) if isinstance(given, Iterable) else (given,)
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
class LayerOptions:
    """The shape and the initial weights of a layered network, for a table or a policy."""

    hidden: Hidden = (16,)
    """The number of units in each hidden layer. 0 gives a network with no hidden layer."""
    activation: Activation = "tanh"
    """The activation of the hidden units. Threshold units have no gradient, so gradient learners
    cannot train them."""
    bias: bool = True
    """Whether each unit has a bias."""
    init: Init = "glorot"
    """The distribution that the initial weights are drawn from."""
    init_scale: PositiveFloat = 1.0
    """The initial weights are multiplied by this."""
    recurrent: Recurrence | None = None
    """Give the network a memory, by feeding back the hidden units (elman) or the outputs (jordan).
    On a table, it then reads each window one time step at a time."""


@settings
class NetworkOptions(LayerOptions):
    """The network for a table, and the loss that it is trained to minimise."""

    output: Output | Literal["auto"] = "auto"
    """The activation of the output units. The default is sigmoid for two classes, softmax for
    more, and linear for regression."""
    unit_per_class: bool = False
    """Give each of two classes its own output unit, instead of one unit for both."""
    loss: LossName | Callable[..., float] = "mse"
    """What training minimises. In Python it may also be a function of the outputs and the coded
    targets. Gradient learners can minimise only mse and cross-entropy."""
    penalty: NonNegativeFloat = 0.0
    """The L2 penalty (weight decay). For every learner, this times the sum of squared weights is
    added to the training loss."""
    class_weight: ClassWeight | None = None
    """A weight for the rows of each class: "balanced", or {class: weight}."""
    costs: Costs | None = None
    """Minimise the mean cost of mistakes. Give {true class: {predicted class: cost}}, or a matrix
    with a row for each true class and a column for each predicted one, in the classes' order."""
    neighbours: Annotated[int, Field(ge=1)] | None = None
    """Classify each row by a vote among this many validation rows: those for which the network's
    outputs are nearest."""
