"""Problem, Encoding and Search, and the one driver that runs them: stopping, history, resuming."""
