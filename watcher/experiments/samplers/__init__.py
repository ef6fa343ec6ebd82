"""Sampling, in child processes. Only `pool` and `protocol` are imported by the service."""
