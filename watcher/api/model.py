"""Reading JSON that nobody has validated into typed structs.

Katib's CRDs have no schema, so any field can hold anything. A fault in one field must spoil only that
field, and be reported by its path.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from watcher.api.text import did_you_mean, shorten

Json = dict[str, Any]
NULL = msgspec.Raw(b"null")
# Text that may come as a number or a boolean, because its author left out the quotes.
LooseText = Annotated[str, msgspec.Meta(extra={"loose": True})]


class Model(
    msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """Base of the API's types. Read them with `read`, which tolerates what this base forbids."""


T = TypeVar("T")
M = TypeVar("M", bound=Model)


class Parsed(NamedTuple, Generic[M]):
    value: M
    errors: tuple[str, ...] = ()  # each starts with the path of a field that was left at its default
    unknown: tuple[str, ...] = ()  # paths of unknown keys, with a suggestion where one is close


def read(raw: bytes | msgspec.Raw, model: type[M], path: str) -> Parsed[M]:
    """Decode the object at `path`. Every top-level field of `model` must have a default."""
    try:
        return Parsed(msgspec.json.decode(raw, type=model))
    except (msgspec.ValidationError, RecursionError):
        return _read_field_by_field(decode(raw, Any), model, path)


def _read_field_by_field(document: Any, model: type[M], path: str) -> Parsed[M]:
    if document is None:
        return Parsed(model())
    if not isinstance(document, dict):
        return Parsed(model(), (f"{path}: expected an object",))
    unknown = tuple(_prune(document, _type_info(model), path))
    errors = []
    for key in list(document):
        try:
            decode(msgspec.json.encode({key: document[key]}), model)
        except msgspec.ValidationError as error:
            errors.append(_explain(error, model, path, key))
            del document[key]
    return Parsed(decode(msgspec.json.encode(document), model), tuple(errors), unknown)


def _explain(error: msgspec.ValidationError, model: type[Model], path: str, key: str) -> str:
    problem, _, location = str(error).partition(" - at `")
    _, _, below = location.partition("$")
    problem = problem.replace("`", "").replace(" | null", "")
    if given := re.fullmatch("Invalid enum value '(.*)'", problem):
        choices = sorted(_choices(_type_info(model), re.findall(r"\.(\w+)", below)))
        problem += f"{did_you_mean(given[1], choices)}: use one of {', '.join(choices)}"
    elif re.fullmatch("Expected str, got (int|float)", problem):
        problem += ": put it in quotes"
    elif re.fullmatch("Expected (int|float), got str", problem):
        problem += ": write a number, without quotes"
    elif problem == "Expected str, got bool":
        problem += ": put it in quotes, since YAML reads y, n, yes, no, on and off as booleans"
    return shorten(f"{path}{below.rstrip('`') or '.' + key}: {problem[0].lower()}{problem[1:]}", 300)


def _choices(kind: inspect.Type, keys: list[str]) -> Iterator[str]:
    """The words that the field at the end of `keys` allows."""
    if isinstance(kind, inspect.LiteralType):
        yield from map(str, kind.values)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _choices(member, keys)
    elif isinstance(kind, inspect.CollectionType):
        yield from _choices(kind.item_type, keys)
    elif isinstance(kind, inspect.DictType):
        yield from _choices(kind.value_type, keys)
    elif isinstance(kind, inspect.StructType):
        for field in kind.fields:
            if [field.encode_name] == keys[:1]:
                yield from _choices(field.type, keys[1:])


@cache
def _type_info(model: type[Model]) -> inspect.Type:
    return inspect.type_info(model)


def _prune(value: Any, kind: inspect.Type, path: str) -> Iterator[str]:
    """Quote loose text and remove nulls and unknown keys, in place. Yields the paths of unknown keys."""
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _prune(value, member, path)
    elif isinstance(kind, inspect.CollectionType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _prune(item, kind.item_type, f"{path}[{index}]")
    elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            yield from _prune(item, kind.value_type, f"{path}.{key}")
    elif isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key in list(value):
            if key not in fields:
                del value[key]
                yield f"{path}.{shorten(key, 100)}{did_you_mean(key, fields)}"
            elif value[key] is None:
                del value[key]
            elif _is_loose(fields[key]) and isinstance(value[key], int | float):
                value[key] = str(value[key]).lower()
            else:
                yield from _prune(value[key], fields[key], f"{path}.{key}")


def _is_loose(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.Metadata) and "loose" in (kind.extra or {})


_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')
_DEEPEST_READABLE = 128


def decode(raw: bytes | bytearray | msgspec.Raw, kind: type[T] | Any) -> T:
    """Decode JSON of any depth. The server stores deeper objects than Python can recurse into."""
    try:
        value: T = msgspec.json.decode(raw, type=kind)
    except RecursionError:
        value = msgspec.json.decode(cut_below(bytes(raw), _DEEPEST_READABLE), type=kind)
    return value


def cut_below(raw: bytes, deepest: int) -> bytes:
    """Replace every array and object that is nested more than `deepest` levels with null."""
    if raw.count(b"{") + raw.count(b"[") <= deepest:
        return raw
    kept, depth, start = [], 0, 0
    for token in _TOKEN.finditer(raw):
        if token[0] in (b"{", b"["):
            depth += 1
            if depth == deepest + 1:
                kept += [raw[start : token.start()], b"null"]
        elif token[0] in (b"}", b"]"):
            if depth == deepest + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, raw[start:]])
