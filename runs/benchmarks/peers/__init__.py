"""Other libraries doing evoann's work, one a file.

A search is prepared for a workload, and then called with its generations and a seed.
"""
