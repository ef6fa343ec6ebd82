"""An error or a warning about one field of a spec."""

import re
from typing import NamedTuple


class Problem(NamedTuple):
    path: str  # such as spec.parameters[0].feasibleSpace
    message: str  # starts with the path, and ends with the remedy

    @classmethod
    def of(cls, message: str) -> "Problem":
        return cls(re.split(r"[: ]", message, maxsplit=1)[0], message)

    @classmethod
    def at(cls, path: str, words: str) -> "Problem":
        return cls(path, f"{path} {words}")
