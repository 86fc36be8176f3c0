"""Describes a table to the report: its unit of cost, its score, and the columns of its results."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from evoann.errors import unknown_name
from evoann.network.options import NetworkOptions
from evoann.plotting.text import counted, exact_fit, listed
from evoann.settings import settings
from evoann.training.description import ProblemInfo, Repeats, Scale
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

_REPEATS = {
    "hold-out": Repeats(dependence="resampled", noun="split", summary="repeated hold-out"),
    "k-fold": Repeats(dependence="resampled", noun="fold", summary="cross-validation"),
    "given": Repeats(dependence="same split", summary="the given split"),
    "time": Repeats(dependence="serial", noun="period", summary="split in time order"),
    "training": Repeats(summary="a truth table, so all scores are training scores"),
}
_LOSS_NAMES = {"mse": "MSE", "cross-entropy": "cross-entropy", "error-rate": "error rate"}
_COLUMNS = {
    **dict.fromkeys(["train_mse", "validation_mse", "test_mse"], "float64"),
    **dict.fromkeys(["final_train_mse", "final_validation_mse", "final_test_mse"], "float64"),
    **dict.fromkeys(["test_accuracy", "test_balanced_accuracy", "test_r2", "test_rmse"], "float64"),
    "trivial_score": "float64",
    "one_class": "bool",
    **dict.fromkeys(["n_train", "n_validation", "n_test"], "float64"),
}


ScoreName = Annotated[
    Literal["auto", "accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "r2", "rmse", "mae"],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-").replace(" ", "-")),
]


@settings
class Scoring:
    score: ScoreName = "auto"
    """The test score by which learners are compared on a table. The default is accuracy for
    classes, R² for quantities and RMSE for forecasts, unless the loss, the class weights or the
    costs call for another."""


def score_for(network: NetworkOptions) -> str:
    """The score that matches the network's costs, loss or class weights, or else "auto"."""
    if network.costs is not None:
        return "cost"
    return "f1" if network.loss == "f1" else "balanced-accuracy" if network.class_weight else "auto"


def describe_table(
    loss: Any,
    score: str,
    *,
    task: str,
    rows: int,
    scheme: str,
    folds: int | None = None,
    **facts: Any,
) -> ProblemInfo:
    """The `ProblemInfo` of a table. `facts` are more fields, and must give targets and classes."""
    classes = facts["classes"]
    scales = CLASS_SCORES if classes else QUANTITY_SCORES
    if score not in ("auto", *scales):
        raise unknown_name(f"score for {task} called", score, scales.keys() - {"cost"})
    # R² depends on the variance of the test period, so forecasts are scored by RMSE.
    usual = "accuracy" if classes else "rmse" if scheme == "time" else "r2"
    scale = scales[usual if score == "auto" else score]
    if scheme == "training":
        scale = replace(scale, name=scale.name.replace("test", "training"))
        scale = SOLVED if classes and score == "auto" else scale
    kind = counted(len(classes), "class", "classes") if classes else "regression"
    return ProblemInfo(
        summary=f"{counted(rows, 'row')}, target {listed(facts['targets'], 3)} ({kind})",
        unit=Objective.unit,
        score=scale,
        loss=_LOSS_NAMES.get(loss, "loss") if isinstance(loss, str) else "loss",
        baseline=f"always predicting the {'commonest class' if classes else 'training mean'}",
        least_loss=None if callable(loss) else exact_fit(bool(classes)),
        columns=_COLUMNS,
        **split_facts(scheme, folds, rows, bool(classes)) | facts,
    )


def split_facts(scheme: str, folds: int | None, rows: int, classifies: bool) -> dict[str, Any]:
    """The fields of `ProblemInfo` that depend on how the table is split."""
    in_time = scheme == "time"
    regression_plots = ["forecast", "residuals"] if in_time else ["residuals"]
    return {
        "repeats": replace(_REPEATS[scheme], cases=rows, periods=folds if in_time else None),
        "is_held_out": scheme != "training",
        "is_solvable": scheme == "training" and classifies,
        "plots": ["confusion"] if classifies else regression_plots,
    }
