"""Recordings of what a watch showed while real operators ran a Trial."""

import gzip
import json


def events(path):
    """Each event's type and the whole object. A line holds the object, or a merge patch on its last state."""
    states = {}
    with gzip.open(path) as file:
        for line in map(json.loads, file):
            if line["type"] != "NOTE":
                states[line["uid"]] = line.get("object") or _patched(states[line["uid"]], line["patch"])
                yield line["type"], {"kind": line["kind"], **states[line["uid"]]}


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
