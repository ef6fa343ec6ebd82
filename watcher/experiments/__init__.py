"""Experiments: which Trials to make, with which values, and when to stop."""
