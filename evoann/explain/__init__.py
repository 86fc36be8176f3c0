"""Sensitivity, pruning and rules."""
