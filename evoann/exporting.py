"""`evoann.export`: a network or a policy as ONNX."""

import os
from pathlib import Path
from typing import Any

from evoann.control.export import policy_graph
from evoann.storage.folders import check_file
from evoann.storage.loading import model_of
from evoann.tables.export.graph import Signature, write_onnx


def export(model: Any, out: str | os.PathLike[str]) -> Signature:
    """Write a saved or fitted model as ONNX. Returns the graph's inputs and outputs."""
    check_file(Path(out), "ONNX graph", [model])
    if (fitted := model_of(model)).kind == "policy":
        return policy_graph(fitted).write(out, {"task": fitted.task})
    return write_onnx(fitted, out)
