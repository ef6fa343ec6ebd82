"""The fault suite. docs/reliability.md describes it."""
