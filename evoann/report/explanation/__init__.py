"""Plots, pages and files that show what a network has learnt."""
