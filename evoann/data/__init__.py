"""From a file or a frame to the training, validation and test rows that a network reads."""
