"""Does evolution or backpropagation train this network better, and at what cost?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Names load on first use, so that importing evoann costs nothing.
_HOMES = {
    "DifferentiableProblem": "training.protocols",
    "Vector": "training.vector",
    "Function": "functions.function",
    "NetworkFitness": "control.in_python",
    "Optimizer": "functions.minimize",
    "Policy": "control.policy",
    "minimize": "functions.minimize",
    "play": "control.animation",
    "HebbClassifier": "tables.perceptrons.estimators",
    "InputError": "errors",
    "NetworkClassifier": "tables.estimators",
    "NetworkRegressor": "tables.estimators",
    "PerceptronClassifier": "tables.perceptrons.estimators",
    "Problem": "training.problem",
    "Results": "comparison.results",
    "RuleClassifier": "explain.rules.estimator",
    "SelfOrganizingMap": "som.estimator",
    "cluster": "som.clustering",
    "compare": "api",
    "explain_model": "explain.api",
    "export": "exporting",
    "fit": "fitting",
    "inspect": "data.roles",
    "load": "storage.loading",
    "plot_regions": "tables.regions",
    "predict": "tables.predict",
    "prune": "explain.api",
    "read_table": "data.reading",
    "report": "api",
    "rules": "explain.rules.api",
    "run": "api",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from evoann.api import compare as compare
    from evoann.api import report as report
    from evoann.api import run as run
    from evoann.comparison.results import Results as Results
    from evoann.control.animation import play as play
    from evoann.control.in_python import NetworkFitness as NetworkFitness
    from evoann.control.policy import Policy as Policy
    from evoann.data.reading import read_table as read_table
    from evoann.data.roles import inspect as inspect
    from evoann.errors import InputError as InputError
    from evoann.explain.api import explain_model as explain_model
    from evoann.explain.api import prune as prune
    from evoann.explain.rules.api import rules as rules
    from evoann.explain.rules.estimator import RuleClassifier as RuleClassifier
    from evoann.exporting import export as export
    from evoann.fitting import fit as fit
    from evoann.functions.function import Function as Function
    from evoann.functions.minimize import Optimizer as Optimizer
    from evoann.functions.minimize import minimize as minimize
    from evoann.som.clustering import cluster as cluster
    from evoann.som.estimator import SelfOrganizingMap as SelfOrganizingMap
    from evoann.storage.loading import load as load
    from evoann.tables.estimators import NetworkClassifier as NetworkClassifier
    from evoann.tables.estimators import NetworkRegressor as NetworkRegressor
    from evoann.tables.perceptrons.estimators import HebbClassifier as HebbClassifier
    from evoann.tables.perceptrons.estimators import PerceptronClassifier as PerceptronClassifier
    from evoann.tables.predict import predict as predict
    from evoann.tables.regions import plot_regions as plot_regions
    from evoann.training.problem import Problem as Problem
    from evoann.training.protocols import DifferentiableProblem as DifferentiableProblem
    from evoann.training.vector import Vector as Vector


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evoann' has no attribute {name!r}")
    return getattr(import_module(f"evoann.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
