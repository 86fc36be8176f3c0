"""Learners that follow backpropagated gradients."""
