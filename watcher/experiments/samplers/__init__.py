"""Samplers choose the values of new Trials. Those that learn from results run in child processes."""
