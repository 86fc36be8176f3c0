"""The names of unit types, recurrences and initialisations. Imports nothing heavy."""

from typing import Literal

Activation = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold"]
Output = Literal["sigmoid", "tanh", "relu", "softsign", "linear", "threshold", "softmax"]
Recurrence = Literal["elman", "jordan"]
Init = Literal["glorot", "uniform", "normal"]
