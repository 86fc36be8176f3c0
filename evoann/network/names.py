"""The names of activations, recurrences, losses and initialisations. Quick to import."""

from typing import Literal

Activation = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold"]
Output = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold", "softmax"]
Recurrence = Literal["elman", "jordan"]
LossName = Literal["mse", "cross-entropy", "error-rate", "f1"]
Init = Literal["glorot", "uniform", "normal"]
