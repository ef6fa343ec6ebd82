"""Recordings of what a watch showed while real operators ran a Trial."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

COPIES = Path(__file__).parent.parent / "traces"  # a few, for when the shared folder is absent


class Line(NamedTuple):
    seconds: float  # since the start
    type: str
    content: dict | str  # the whole object, or the text of a NOTE


def lines(path):
    """In the file, a line holds the object, or a merge patch on its last state."""
    states = {}
    with gzip.open(path) as file:
        for line in map(json.loads, file):
            if line["type"] == "NOTE":
                yield Line(line["t"], "NOTE", line["note"])
            else:
                states[line["uid"]] = line.get("object") or _patched(states[line["uid"]], line["patch"])
                yield Line(line["t"], line["type"], {"kind": line["kind"], **states[line["uid"]]})


def events(path):
    """Each event's type and the whole object."""
    return ((line.type, line.content) for line in lines(path) if line.type != "NOTE")


def _patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _patched(result.get(key), value)
    return result
