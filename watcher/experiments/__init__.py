"""Runs Experiments.

`prepare` checks the spec. A `History` holds the Trials. `plan` decides from those two, with the help of the
schedulers. The controller carries the plan out, and asks a sampler for each point that the plan leaves open.
"""
