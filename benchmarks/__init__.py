"""Measurements on the local cluster. docs/performance.md has the results and the method."""
