"""Summaries, statistics, plots and pages made from stored results."""
