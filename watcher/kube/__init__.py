"""Talking to a Kubernetes API server. Nothing here knows of Trials."""
