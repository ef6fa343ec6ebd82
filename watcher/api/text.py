"""Text of users and servers, made fit for a message."""

import difflib
from collections.abc import Iterable


def shorten(text: str, limit: int) -> str:
    """One printable line of at most `limit` characters."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(text: str) -> str:
    return f"'{shorten(text, 200)}'"


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A hint to append to a message, or nothing when no known word is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=cutoff)
    return f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
