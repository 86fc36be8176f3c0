"""Does evolution or backpropagation train this network better, and at what cost?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that importing evoann costs nothing.
_HOMES = {
    "HebbClassifier": "tables.perceptrons.estimators",
    "InputError": "errors",
    "NetworkClassifier": "tables.estimators",
    "NetworkRegressor": "tables.estimators",
    "PerceptronClassifier": "tables.perceptrons.estimators",
    "Results": "api",
    "RuleClassifier": "explain.rules.estimator",
    "SelfOrganizingMap": "som.estimator",
    "compare": "api",
    "explain_model": "explain.explanation",
    "prune": "explain.explanation",
    "plot_regions": "tables.regions",
    "load": "storage.loading",
    "read_table": "data.reading",
    "run": "api",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from evoann.api import Results as Results
    from evoann.api import compare as compare
    from evoann.api import run as run
    from evoann.data.reading import read_table as read_table
    from evoann.errors import InputError as InputError
    from evoann.explain.explanation import explain_model as explain_model
    from evoann.explain.explanation import prune as prune
    from evoann.explain.rules.estimator import RuleClassifier as RuleClassifier
    from evoann.som.estimator import SelfOrganizingMap as SelfOrganizingMap
    from evoann.storage.loading import load as load
    from evoann.tables.estimators import NetworkClassifier as NetworkClassifier
    from evoann.tables.estimators import NetworkRegressor as NetworkRegressor
    from evoann.tables.perceptrons.estimators import HebbClassifier as HebbClassifier
    from evoann.tables.perceptrons.estimators import PerceptronClassifier as PerceptronClassifier
    from evoann.tables.regions import plot_regions as plot_regions


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evoann' has no attribute {name!r}")
    return getattr(import_module(f"evoann.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
