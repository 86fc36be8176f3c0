"""`evoann.explain_model` and `evoann.prune`: the command `explain`, from Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from evoann.data.columns import as_numbers
from evoann.data.kinds import find_columns
from evoann.data.reading.read_options import ReadOptions
from evoann.data.sources import as_pandas
from evoann.docstrings import documented
from evoann.errors import InputError
from evoann.explain.explain_options import ExplainOptions
from evoann.explain.explanation import EXPLANATION_FILES, Explanation
from evoann.explain.rows import labelled_rows
from evoann.explain.rules.model import RuleModel
from evoann.settings import grouped
from evoann.storage.folders import check_folder
from evoann.storage.loading import load_model
from evoann.tables.model import NetworkModel
from evoann.tables.prediction import table_for

if TYPE_CHECKING:
    from evoann import keywords


@documented(ExplainOptions, ReadOptions)
def explain_model(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    target: str | Sequence[str] = (),
    weight: str | None = None,
    out: str | os.PathLike[str] | None = None,
    learner: Any = None,
    seed: int = 0,
    **settings: Unpack["keywords.ExplainModel"],
) -> Explanation:
    """Find which columns a trained network relies on, prune it, and imitate it with rules.

    Parameters
    ----------
    model : estimator or path
        A fitted `NetworkClassifier`, `NetworkRegressor` or `RuleClassifier`, or its saved file.
    X : DataFrame, array, path or str
        The rows to explain it on: a table, a file, or the name of a built-in data set. The
        training table is best, because the model remembers which of its rows were held out and
        is scored on those. Any other table is split anew.
    y : array-like, optional
        The target of each row. Without it, `X` must hold the target's column.
    sample_weight : array-like, optional
        How much each row counts.
    target : str or sequence of str, optional
        The target's column in `X`, if its name differs from the one in training.
    weight : str, optional
        A column of `X` that says how much each row counts.
    out : path, optional
        A folder in which to write the page, tables, plots and pruned models.
    learner : str or learner, optional
        The learner that retrains the network during pruning. The default is "lbfgs", or "es" if
        the network or its loss has no gradient.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    Explanation
        Its tables, plots and pruned models are computed when they are first used.

    See Also
    --------
    prune : Return only the pruned model.
    rules : Train a network that is made to be read as rules.

    Examples
    --------
    >>> import numpy as np, pandas as pd, evoann
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
    >>> y = X["b"] > 0
    >>> model = evoann.NetworkClassifier(hidden=2, learner="lbfgs", budget=90).fit(X, y)
    >>> evoann.explain_model(model, X, y).importance["attribute"][0]
    'b'
    """
    options, reading = grouped(settings, ExplainOptions, ReadOptions)
    if out:
        check_folder(Path(out), EXPLANATION_FILES, (model, X))
    network = _network_of(model)
    whole = table_for(network, X, reading, cells=None)
    table = whole.values
    targets = None if y is None else pd.DataFrame(np.atleast_1d(as_pandas(y)))
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if target:
        targets = table[find_columns(table, [target] if isinstance(target, str) else target)]
    if weight:
        weights = as_numbers(table[find_columns(table, [weight])[0]], "numeric")
    dataset = labelled_rows(network, table, targets, weights)
    explanation = Explanation(network, dataset, whole, (model, X), options, learner, seed)
    if out:
        explanation.save(out)
    return explanation


@documented(ExplainOptions, ReadOptions, without=("generations", "population", "max_rules"))
def prune(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    learner: Any = None,
    seed: int = 0,
    **settings: Unpack["keywords.Prune"],
) -> Any:
    """Remove as many of a network's links as its scores allow.

    Whole input columns are removed first, then hidden units, then single links. The network is
    retrained after each removal. A removal is kept if the validation and training scores stay
    within `tolerance` of the original network's, and no class loses half its recall.

    Parameters
    ----------
    model : estimator or path
        A fitted layered network, or its saved file. It is left unchanged.
    X : DataFrame, array, path or str
        The rows to retrain and validate on. The training table is best.
    y : array-like, optional
        The target of each row. Without it, `X` must hold the target's column.
    sample_weight : array-like, optional
        How much each row counts.
    learner : str or learner, optional
        The learner that retrains the network. The default is "lbfgs", or "es" if the network or
        its loss has no gradient.
    seed : int, default 0
        The same seed gives the same result.

    Returns
    -------
    NetworkClassifier or NetworkRegressor
        A copy of the network, in which each removed link has the weight 0.

    See Also
    --------
    explain_model : Its arguments `target`, `weight` and `out` are accepted here too.

    Examples
    --------
    >>> import numpy as np, evoann
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = X[:, 1] > 0
    >>> model = evoann.NetworkClassifier(hidden=2, learner="lbfgs", budget=90).fit(X, y)
    >>> evoann.prune(model, X, y).n_links_ < model.n_links_
    True
    """
    found = explain_model(
        model, X, y, sample_weight=sample_weight, learner=learner, seed=seed, **settings
    )
    return found.pruned


def _network_of(model: Any) -> NetworkModel:
    """The network in a file or an estimator. For rules, the network that they were read from."""
    if hasattr(model, "fit") and not hasattr(model, "model_"):
        raise InputError(
            f"This {type(model).__name__} is not a fitted evoann network. "
            "Fit a NetworkClassifier or NetworkRegressor first."
        )
    is_file = isinstance(model, str | os.PathLike)
    model = load_model(model) if is_file else getattr(model, "model_", None)
    network = model.network if isinstance(model, RuleModel) else model
    if not isinstance(network, NetworkModel):
        kind = getattr(model, "kind", type(model).__name__)
        raise InputError(
            f"Only a trained network can be explained or pruned, and this is a {kind!r} model. "
            "Give one from fit, rules, NetworkClassifier or NetworkRegressor."
        )
    return network
