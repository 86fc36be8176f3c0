# The public names. lazy_loader reads this list, and imports each name on first use.
from . import errors as errors
from . import learners as learners
from .api import compare as compare
from .api import report as report
from .api import run as run
from .comparison.results import Results as Results
from .control.animation import play as play
from .control.game import NetworkFitness as NetworkFitness
from .control.policy import Policy as Policy
from .data.inspection import inspect as inspect
from .data.reading import read_table as read_table
from .errors import InputError as InputError
from .explain.api import explain_model as explain_model
from .explain.api import prune as prune
from .explain.rules.api import rules as rules
from .explain.rules.estimator import RuleClassifier as RuleClassifier
from .exporting import export as export
from .fitting import fit as fit
from .functions.function import Function as Function
from .functions.minimize import Optimizer as Optimizer
from .functions.minimize import minimize as minimize
from .pytorch.experiment import TorchProblem as TorchProblem
from .som.clustering import cluster as cluster
from .som.estimator import SelfOrganizingMap as SelfOrganizingMap
from .storage.loading import load as load
from .tables.estimators import NetworkClassifier as NetworkClassifier
from .tables.estimators import NetworkRegressor as NetworkRegressor
from .tables.perceptrons.estimators import HebbClassifier as HebbClassifier
from .tables.perceptrons.estimators import PerceptronClassifier as PerceptronClassifier
from .tables.plots import plot_regions as plot_regions
from .tables.prediction import predict as predict
from .training.problem import Problem as Problem
from .training.protocols import DifferentiableProblem as DifferentiableProblem
from .training.vector import Vector as Vector

__version__: str
