"""The objective and its budget, stopping, history and the one driver loop."""
