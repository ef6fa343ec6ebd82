"""The config file: its schema, how it is read, and how edits reach the running service."""
