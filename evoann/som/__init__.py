"""Self-organizing maps: grid, training, quality and clusters."""
