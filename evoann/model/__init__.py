"""Fitted models: coding plus weights, with prediction, saving and export."""
