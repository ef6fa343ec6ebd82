"""The config file's JSON Schema, for editors. To publish it again:

python -m watcher.config.json_schema > config/watcher.schema.json
"""

import json
from typing import Any

import msgspec

from watcher.config.schema import ConfigFile


def config_schema() -> dict[str, Any]:
    definitions = msgspec.json.schema(ConfigFile)["$defs"]
    for definition in definitions.values():
        definition.pop("description", None)  # docstrings, which speak of Python
        for name, field in definition["properties"].items():
            definition["properties"][name] = _or_empty(field)
    entry = definitions["KindEntry"]
    entry["properties"]["kind"], entry["required"] = {"type": "string"}, ["kind"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("ConfigFile"),
        "title": "trial-watcher config",
        "description": "docs/configuration.md explains each key.",
        "$defs": definitions,
    }


def _or_empty(field: dict[str, Any]) -> dict[str, Any]:
    """A key with no value counts as left out."""
    default = field.pop("default", None)
    choices = [choice for choice in field.get("anyOf", [field]) if choice != {"type": "null"}]
    return {"anyOf": [*choices, {"type": "null"}], **({} if default is None else {"default": default})}


if __name__ == "__main__":
    print(json.dumps(config_schema(), indent=2))
