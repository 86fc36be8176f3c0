"""One file for each kind of plot of a study."""
