"""A user's own function: `minimize`, `Optimizer` and `Function`."""
