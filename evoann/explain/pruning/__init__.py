"""Taking links out of a network while it still does its job."""
