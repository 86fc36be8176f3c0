"""The names of unit types, recurrences, losses and initialisations. Imports nothing heavy."""

from typing import Literal

Activation = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold"]
Output = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold", "softmax"]
Recurrence = Literal["elman", "jordan"]
LossName = Literal["mse", "cross-entropy", "error-rate", "f1"]
Init = Literal["glorot", "uniform", "normal"]
