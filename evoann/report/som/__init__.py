"""Plots, tables and the page of a clustered map."""
