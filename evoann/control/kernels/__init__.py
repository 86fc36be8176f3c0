"""The built-in tasks and their episodes, compiled."""
