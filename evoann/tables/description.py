"""A table as a report sees it: its unit of cost, its score, and its columns of results."""

from dataclasses import replace
from typing import Any

from evoann.errors import unknown_name
from evoann.network.options import NetworkOptions
from evoann.plotting.text import counted, exact_fit, listed
from evoann.training.description import ProblemInfo, Scale
from evoann.training.objective import Objective

CLASS_SCORES = {
    "accuracy": Scale("test_accuracy", "test accuracy", True, "share"),
    "balanced-accuracy": Scale("test_balanced_accuracy", "test balanced accuracy", True, "share"),
    "f1": Scale("test_f1", "test F1", True, "share"),
    "auc": Scale("test_auc", "test AUC", True, "share"),
    "log-loss": Scale("test_log_loss", "test log loss"),
    "cost": Scale("test_cost", "mean cost of test mistakes"),
}
QUANTITY_SCORES = {
    "r2": Scale("test_r2", "test R²", True, is_unitless=True),
    "rmse": Scale("test_rmse", "test RMSE"),
    "mae": Scale("test_mae", "test MAE"),
}
SOLVED = Scale("solved", "success rate", True, "share")

_LOSS_NAMES = {"mse": "MSE", "cross-entropy": "cross-entropy", "error-rate": "error rate"}
_COLUMNS = {
    **dict.fromkeys(["train_mse", "validation_mse", "test_mse"], "float64"),
    **dict.fromkeys(["final_train_mse", "final_validation_mse", "final_test_mse"], "float64"),
    **dict.fromkeys(["test_accuracy", "test_balanced_accuracy", "test_r2", "test_rmse"], "float64"),
    "trivial_score": "float64",
    "one_class": "bool",
    **dict.fromkeys(["n_train", "n_validation", "n_test"], "float64"),
}


def score_for(network: NetworkOptions) -> str:
    """The score that a network is trained for, where that is not the usual one."""
    if network.costs is not None:
        return "cost"
    return "f1" if network.loss == "f1" else "balanced-accuracy" if network.class_weight else "auto"


def describe_table(loss: Any, score: str, **facts: Any) -> ProblemInfo:
    """`facts` are the fields of `ProblemInfo` that a table and its splits decide."""
    classes, scheme = facts["classes"], facts["scheme"]
    scales = CLASS_SCORES if classes else QUANTITY_SCORES
    if score not in ("auto", *scales):
        raise unknown_name(f"score for {facts['task']} called", score, scales.keys() - {"cost"})
    # R² depends on how much a period happens to vary, so forecasts are judged by their error.
    usual = "accuracy" if classes else "rmse" if scheme == "time" else "r2"
    scale = scales[usual if score == "auto" else score]
    if scheme == "training":
        scale = replace(scale, name=scale.name.replace("test", "training"))
        scale = SOLVED if classes and score == "auto" else scale
    kind = counted(len(classes), "class", "classes") if classes else "regression"
    return ProblemInfo(
        summary=f"{counted(facts['rows'], 'row')}, target {listed(facts['targets'], 3)} ({kind})",
        unit=Objective.unit,
        score=scale,
        loss=_LOSS_NAMES.get(loss, "loss") if isinstance(loss, str) else "loss",
        baseline=f"always predicting the {'commonest class' if classes else 'training mean'}",
        is_solvable=scheme == "training" and bool(classes),
        least_loss=None if callable(loss) else exact_fit(bool(classes)),
        columns=_COLUMNS,
        **facts,
    )
