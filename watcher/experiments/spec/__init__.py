"""Checks an Experiment's spec and makes it ready for use. `prepare` is the way in. No I/O."""
