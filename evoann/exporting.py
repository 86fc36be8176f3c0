"""`evoann.export`: a network or a policy as ONNX."""

import os
from pathlib import Path
from typing import Any

from evoann.errors import InputError
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of


def export(model: Any, out: str | os.PathLike[str]) -> dict[str, list[dict[str, str]]]:
    """Write a network or a policy as an ONNX file, which runs without evoann.

    A table's graph includes the coding of its columns, so it takes raw values: one input for each
    column. A policy's graph takes observations and gives actions. This needs the onnx package:
    ``pip install "evoann[onnx]"``.

    Parameters
    ----------
    model : str, path or estimator
        A model file, the result of `fit`, or a fitted `NetworkClassifier`, `NetworkRegressor` or
        `Policy`.
    out : str or path
        The ONNX file to write.

    Returns
    -------
    dict
        Under "inputs" and "outputs", a list with the name, type and shape of each tensor.

    Raises
    ------
    InputError
        If the model is a map, a rule set or a perceptron, or classifies by a vote of neighbours.

    Examples
    --------
    >>> import evoann, tempfile
    >>> model = evoann.NetworkClassifier(budget=100).fit([[0], [1]] * 10, ["no", "yes"] * 10)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     signature = evoann.export(model, f"{folder}/model.onnx")
    >>> [tensor["name"] for tensor in signature["outputs"]]
    ['prediction', 'probabilities', 'outputs']
    """
    check_file(Path(out), "ONNX graph", [model])
    fitted = model_of(model)
    if not hasattr(fitted, "onnx_graph"):
        raise InputError(
            f"Only networks can be exported, and this is a {fitted.kind} model. Give a network "
            "that fit saved, or the file rules-network.evoann in a rule set's folder."
        )
    return fitted.onnx_graph().write(out)
