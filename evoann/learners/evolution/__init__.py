"""Learners that evolve a population or a search distribution."""
