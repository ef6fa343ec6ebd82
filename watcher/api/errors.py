"""The error for input that only an edit can fix."""


class InvalidSpecError(ValueError):
    """Its text names the field and the remedy, and is shown to the object's author as it is."""
