"""A trained network as an ONNX graph that takes raw columns."""

from evoann.tables.export.inputs import onnx_inputs

__all__ = ["onnx_inputs"]
