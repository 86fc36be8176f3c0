"""Does evolution or backpropagation train this network better, and at what cost?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that importing evoann costs nothing.
_HOMES = {
    "HebbClassifier": "estimators.linear",
    "InputError": "errors",
    "NetworkClassifier": "estimators.network",
    "NetworkRegressor": "estimators.network",
    "PerceptronClassifier": "estimators.linear",
    "Results": "api",
    "RuleClassifier": "estimators.rules",
    "SelfOrganizingMap": "estimators.som",
    "compare": "api",
    "explain_model": "report.explanation.face",
    "prune": "report.explanation.face",
    "plot_regions": "report.regions",
    "load": "estimators.loading",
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
    from evoann.estimators.linear import HebbClassifier as HebbClassifier
    from evoann.estimators.linear import PerceptronClassifier as PerceptronClassifier
    from evoann.estimators.loading import load as load
    from evoann.estimators.network import NetworkClassifier as NetworkClassifier
    from evoann.estimators.network import NetworkRegressor as NetworkRegressor
    from evoann.estimators.rules import RuleClassifier as RuleClassifier
    from evoann.estimators.som import SelfOrganizingMap as SelfOrganizingMap
    from evoann.report.explanation.face import explain_model as explain_model
    from evoann.report.explanation.face import prune as prune
    from evoann.report.regions import plot_regions as plot_regions


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evoann' has no attribute {name!r}")
    return getattr(import_module(f"evoann.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
