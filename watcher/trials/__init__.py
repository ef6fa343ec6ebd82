"""Running each Trial as a job. `decide` is pure; the controller gathers its facts and does as it says."""
