"""Every way of training a network, and the table that finds one by name."""

from typing import Any, TypeVar

from evoann.errors import InputError, unknown_name
from evoann.learners.evolution.classic import ClassicGA
from evoann.learners.evolution.cma import CMA
from evoann.learners.evolution.de import DifferentialEvolution
from evoann.learners.evolution.es import ES
from evoann.learners.evolution.ga import GA
from evoann.learners.evolution.memetic import Memetic
from evoann.learners.evolution.stock import OPERATORS, register_operator
from evoann.learners.gradient.lbfgs import LBFGS
from evoann.learners.gradient.minibatch import Adam, Backprop
from evoann.learners.gradient.ppo import PPO
from evoann.learners.gradient.rprop import Rprop
from evoann.learners.gradient.sac import SAC
from evoann.learners.neat.learner import NEAT
from evoann.learners.simple_searches import Annealing, HillClimbing, RandomSearch
from evoann.settings import settings
from evoann.training.learner import Learner
from evoann.training.search import Search

__all__ = [
    "CMA", "ES", "GA", "LBFGS", "LEARNERS", "NEAT", "OPERATORS", "PPO", "SAC",
    "Adam", "Annealing", "Backprop",
    "ClassicGA", "DifferentialEvolution", "HillClimbing", "Learner", "Memetic", "RandomSearch",
    "Rprop", "Search", "register", "register_operator", "resolve_learner", "settings",
]  # fmt: skip

_BUILT_IN: tuple[type[Learner], ...] = (
    ClassicGA, GA, ES, CMA, DifferentialEvolution, Annealing, HillClimbing, RandomSearch, Memetic,
    Backprop, Adam, Rprop, LBFGS, PPO, SAC, NEAT,
)  # fmt: skip
LEARNERS = {learner.name: learner for learner in _BUILT_IN}

L = TypeVar("L", bound=type[Learner])


def register(learner: L) -> L:
    """Make a learner of your own available by its name, in studies and commands.

    Parameters
    ----------
    learner : type
        A subclass of `Learner`, with a `name` that no built-in learner has.

    Returns
    -------
    type
        The same class, so that this can serve as a decorator.

    Examples
    --------
    >>> from evoann.learners import GA, register, resolve_learner, settings
    >>> @register
    ... @settings
    ... class LargeGA(GA):
    ...     name = "large-ga"
    ...     population: int = 500
    >>> resolve_learner("large-ga").population
    500
    """
    if LEARNERS.get(learner.name) in _BUILT_IN:
        raise InputError(f"{learner.name!r} is a built-in learner. Give yours another name.")
    LEARNERS[learner.name] = learner
    return learner


def resolve_learner(learner: str | Learner, **changes: Any) -> Learner:
    """Return the learner that a name or an instance stands for.

    Parameters
    ----------
    learner : str or Learner
        A name such as "ga", or an instance, which is left unchanged.
    **changes
        New values for some of its settings.

    Returns
    -------
    Learner

    Examples
    --------
    >>> from evoann.learners import resolve_learner
    >>> resolve_learner("ga", population=50).label
    'ga(population=50)'
    """
    if isinstance(learner, Learner):
        return learner.with_settings(**changes) if changes else learner
    if not isinstance(learner, str):
        raise InputError(f"A learner must be a name or an instance such as GA(), not {learner!r}.")
    if learner not in LEARNERS:
        raise unknown_name("learner", learner, LEARNERS)
    arguments = {name: changes.pop(name) for name in list(changes) if "." in name}
    return resolve_learner(LEARNERS[learner](**changes), **arguments)
