"""Architectures, genome layout and the compiled kernels that run them."""
