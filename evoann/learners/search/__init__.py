"""Simple searches: the baselines that evolution has to beat."""
