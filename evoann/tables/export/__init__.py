"""A trained network as an ONNX graph that takes raw columns."""
