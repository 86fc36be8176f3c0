"""Studies: specification, plan, trials, runner and store."""
