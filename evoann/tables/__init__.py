"""Learning from rows: fitting, scores, estimators, ONNX and perceptrons."""
