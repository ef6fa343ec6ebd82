"""Reading JSON that nobody has validated into typed structs.

Katib's CRDs have no schema, so any field can hold anything. A fault in one field must spoil only that
field, and be reported by its path.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import inspect

from watcher.api.errors import Problem
from watcher.api.text import did_you_mean, shorten

Json = dict[str, Any]
NULL = msgspec.Raw(b"null")
# Text that may come as a number or a boolean, because its author left out the quotes.
LooseText = Annotated[str, msgspec.Meta(extra={"loose": True})]


class Model(
    msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """Base of the API's types. Decode them with `read`, which reports unknown keys instead of failing."""


class Unread(msgspec.Struct, frozen=True, gc=False):
    """An object that we accept and have no use for. Decoding skips what it holds."""


_MOST_UNKNOWN_KEYS = 10  # the most that are reported
# The most items that are pruned; after those, a null or an unknown key makes its field invalid.
_MOST_PRUNED = 20_000
_PLAIN_TYPES = (inspect.StrType, inspect.IntType, inspect.FloatType, inspect.BoolType)

T = TypeVar("T")
M = TypeVar("M", bound=Model)


class Parsed(NamedTuple, Generic[M]):
    value: M
    errors: tuple[Problem, ...] = ()  # each such field was left at its default
    unknown: tuple[Problem, ...] = ()  # the first unknown keys, with a suggestion where one is close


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
        return Parsed(model(), (Problem(path, ": expected an object"),))
    pruner = _Pruner()
    pruner.prune(document, _type_info(model), path)
    errors = []
    for key in list(document):
        try:
            decode(msgspec.json.encode({key: document[key]}), model)
        except msgspec.ValidationError as error:
            errors.append(_explain(error, model, path, key))
            del document[key]
    return Parsed(decode(msgspec.json.encode(document), model), tuple(errors), tuple(pruner.unknown))


def _explain(error: msgspec.ValidationError, model: type[Model], path: str, key: str) -> Problem:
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
    return Problem(
        shorten(path + (below.rstrip("`") or f".{key}"), 150),
        shorten(f": {problem[0].lower()}{problem[1:]}", 200),
    )


def _choices(kind: inspect.Type, keys: list[str]) -> Iterator[str]:
    """The values that the enum field at the path `keys` allows."""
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


class _Pruner:
    """Edits decoded JSON to fit a Model: drops unset fields and unknown keys, and quotes LooseText."""

    def __init__(self) -> None:
        self.unknown: list[Problem] = []
        self._room = _MOST_PRUNED

    def prune(self, value: Any, kind: inspect.Type, path: str) -> None:
        if isinstance(kind, inspect.UnionType):
            for member in kind.types:
                self.prune(value, member, path)
        elif isinstance(kind, inspect.CollectionType) and isinstance(value, list):
            self._prune_each(enumerate(value), kind.item_type, path)
        elif isinstance(kind, inspect.DictType) and isinstance(value, dict):
            self._prune_each(value.items(), kind.value_type, path)
        elif isinstance(kind, inspect.StructType) and kind.fields and isinstance(value, dict):
            for field in kind.fields:  # a program in Go may write "" for a field that it has not set
                if not field.required and value.get(field.encode_name) == "" and _is_enum(field.type):
                    del value[field.encode_name]
            self._prune_struct(value, {field.encode_name: field.type for field in kind.fields}, path)

    def _prune_each(self, items: Iterable[tuple[Any, Any]], kind: inspect.Type, path: str) -> None:
        members = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
        if not all(isinstance(member, _PLAIN_TYPES) for member in members):
            for key, item in items:
                if self._room <= 0:
                    return
                self._room -= 1
                self.prune(
                    item, kind, f"{path}[{key}]" if isinstance(key, int) else f"{path}.{shorten(key, 100)}"
                )

    def _prune_struct(self, value: Json, fields: dict[str, inspect.Type], path: str) -> None:
        for key in list(value):
            if key not in fields:
                del value[key]
                if len(self.unknown) < _MOST_UNKNOWN_KEYS:
                    self.unknown.append(
                        Problem(f"{path}.{shorten(key, 100)}", did_you_mean(key, fields).strip())
                    )
            elif value[key] is None:
                del value[key]
            elif _is_loose(fields[key]) and isinstance(value[key], int | float):
                value[key] = str(value[key]).lower()
            else:
                self.prune(value[key], fields[key], f"{path}.{key}")


def _is_enum(kind: inspect.Type) -> bool:
    members = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    return any(isinstance(each, inspect.LiteralType) for each in members)


def _is_loose(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.Metadata) and "loose" in (kind.extra or {})


_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_TOKEN = re.compile(_STRING.pattern + rb"|[\[\]{}]")
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as signed bytes
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEEPEST_READABLE = 128


def decode(raw: bytes | bytearray | msgspec.Raw, kind: type[T] | Any) -> T:
    """Decode JSON of any depth. The server stores deeper objects than Python can recurse into."""
    try:
        value: T = msgspec.json.decode(raw, type=kind)
    except RecursionError:
        value = msgspec.json.decode(_cut_below(bytes(raw), _DEEPEST_READABLE), type=kind)
    return value


def is_nested_beyond(raw: bytes, deepest: int) -> bool:
    if raw.count(b"{") + raw.count(b"[") <= deepest:
        return False
    steps = array("b", _STRING.sub(b"", raw).translate(_BRACKETS_AS_STEPS, _ALL_BUT_BRACKETS))
    return max(accumulate(steps), default=0) > deepest


def _cut_below(raw: bytes, deepest: int) -> bytes:
    """Replace every array and object that is nested more than `deepest` levels with null."""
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


_ESCAPED_BY_THE_SERVER = b"<>&"  # each becomes six bytes, such as \u003c


def stored_size(value: object) -> int:
    encoded = msgspec.json.encode(value)
    return len(encoded) + 5 * sum(map(encoded.count, _ESCAPED_BY_THE_SERVER))
