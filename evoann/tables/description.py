"""A table as a report sees it: its unit of cost, its score, and its columns of results."""

from typing import Any

from evoann.plotting.text import counted, exact_fit, listed
from evoann.training.description import ProblemInfo, Scale
from evoann.training.objective import Objective

SCORES = {
    "accuracy": Scale("test_accuracy", "test accuracy", True, "share"),
    "r2": Scale("test_r2", "test R²", True),
    "rmse": Scale("test_rmse", "test RMSE"),
}
SOLVED = Scale("solved", "success rate", True, "share")

_LOSS_NAMES = {"mse": "MSE", "cross-entropy": "cross-entropy", "error-rate": "error rate"}
_COLUMNS = {
    **dict.fromkeys(["train_mse", "validation_mse", "test_mse"], "float64"),
    **dict.fromkeys(["final_train_mse", "final_validation_mse", "final_test_mse"], "float64"),
    **dict.fromkeys(["test_accuracy", "test_balanced_accuracy", "test_r2", "test_rmse"], "float64"),
    "one_class": "bool",
    **dict.fromkeys(["n_train", "n_validation", "n_test"], "float64"),
}


def describe_table(loss: Any, **facts: Any) -> ProblemInfo:
    """`facts` are the fields of `ProblemInfo` that a table and its splits decide."""
    classes, scheme = facts["classes"], facts["scheme"]
    if scheme == "training":
        score = SOLVED if classes else Scale("test_r2", "training R²", True)
    else:
        # R² depends on how much a period happens to vary, so forecasts are judged by their error.
        score = SCORES["accuracy" if classes else "rmse" if scheme == "time" else "r2"]
    kind = counted(len(classes), "class", "classes") if classes else "regression"
    return ProblemInfo(
        summary=f"{counted(facts['rows'], 'row')}, target {listed(facts['targets'], 3)} ({kind})",
        unit=Objective.unit,
        score=score,
        loss=_LOSS_NAMES.get(loss, "loss") if isinstance(loss, str) else "loss",
        least_loss=None if callable(loss) else exact_fit(bool(classes)),
        columns=_COLUMNS,
        **facts,
    )
