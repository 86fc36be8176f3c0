"""The settings of pruning and of rule extraction."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from evoann.settings import settings


@settings
class RuleOptions:
    hidden: Annotated[int, Field(ge=1, le=256)] | None = None
    """Hidden units before pruning. Default: 8, or more for many classes."""
    restarts: PositiveInt = 6
    """How many networks are trained and pruned. The one with the shortest description is kept."""
    simplicity: PositiveFloat = 1.0
    """A factor on the price of links and conditions. More gives fewer rules, less gives more."""
    max_rules: PositiveInt | None = None
    """The most rules, not counting the default. Default: 16, or two for each class."""
    balanced: bool = False
    """Let all classes weigh the same, however rare."""

    def rule_limit(self, n_classes: int) -> int:
        return self.max_rules or max(16, 2 * n_classes)


@settings
class ExplainOptions:
    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.01
    """How far the validation scores may fall: accuracy and balanced accuracy, or R²."""
    retrain_budget: PositiveInt = 150
    """Passes of retraining after each removal. A gradient-free learner gets ten times as many."""
    generations: Annotated[int, Field(ge=0)] = 150
    """Generations of NSGA-II, which evolves weights and links together. 0 leaves it out."""
    population: Annotated[int, Field(ge=8, le=1000)] = 48
    """The size of NSGA-II's population."""
    max_rules: PositiveInt | None = None
    """The most rules that may imitate a classifier. Default: 16, or two for each class."""
