"""The Hebb net and the perceptron."""
