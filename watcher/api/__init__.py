"""The types and vocabulary of the Kubernetes API that we serve. Nothing here does I/O."""
