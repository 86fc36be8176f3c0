"""What a study's stored results say: statistics, answers, tables, plots and the page."""
