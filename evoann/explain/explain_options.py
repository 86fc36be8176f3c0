"""The settings of pruning and of rule extraction."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from evoann.settings import settings


@settings
class RuleLimit:
    """The setting that both ways of finding rules have."""

    max_rules: PositiveInt | None = None
    """The largest number of rules, not counting the default rule. If it is not given, the limit
    is 16, or two for each class if that is more."""

    def rule_limit(self, n_classes: int) -> int:
        return self.max_rules or max(16, 2 * n_classes)


@settings
class RuleOptions(RuleLimit):
    """How a network is trained, pruned and read as rules."""

    hidden: Annotated[int, Field(ge=1, le=256)] | None = None
    """The number of hidden units before pruning. If it is not given, it is the number of classes
    plus 2, but at least 8 and at most 32."""
    restarts: PositiveInt = 6
    """How many networks are trained and pruned. The one with the lowest sum of its loss and a
    penalty for its size is kept."""
    simplicity: PositiveFloat = 1.0
    """A factor on the penalty for each link and each condition. A larger one gives fewer and
    shorter rules."""
    balanced: bool = False
    """Weigh the rows so that every class counts the same, however rare it is."""


@settings
class ExplainOptions(RuleLimit):
    """How a trained network is pruned, and imitated by rules."""

    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.01
    """How far pruning may lower the validation scores: accuracy and balanced accuracy for a
    classifier, or R² for a regression."""
    retrain_budget: PositiveInt = 150
    """The passes over the training rows that stepwise pruning spends on retraining after each
    removal. A gradient-free learner gets ten times as many."""
    generations: Annotated[int, Field(ge=0)] = 150
    """The generations of NSGA-II, which prunes by evolving weights and links together. With 0,
    only stepwise pruning runs."""
    population: Annotated[int, Field(ge=8, le=1000)] = 48
    """The size of NSGA-II's population."""
