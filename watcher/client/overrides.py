"""`rerun --set NAME=...` for a name that is no parameter: passes it on, and changes no other word."""

import re
import shlex
from collections.abc import Callable

from watcher.api.model import Json
from watcher.api.text import finite, quoted
from watcher.client.command_line import SHELL, Role, Word, parse, set_words, values_of, words_of
from watcher.client.errors import ClientError
from watcher.client.jobs import variable_of
from watcher.client.tune.files import add_setting, settings_of
from watcher.client.tune.parameters import value_for
from watcher.experiments.template.placeholders import OPENING, Placeholder, placeholders_in
from watcher.workspace.config_files import Setting, keys_in

SnapshotOf = Callable[[str], bytes | None]  # reads a file of the project as the Trials see it

_PASSES_ITS_ARGUMENTS = re.compile(r"\$\{?[@*]")


def pass_to(container: Json, key: str, values: list[str], snapshot_of: SnapshotOf) -> list[str] | None:
    """Edits the container, and returns the values as it takes them. None if it shows no way to pass them."""
    words = parse(words_of(container))
    texts = [word.text for word in words]
    placeholder = Placeholder(name := key.lstrip("+"))
    # Of a repeated flag, the last counts.
    if (position := max(_positions_of(words, name), default=None)) is not None:
        values = _replace(words, texts, position, placeholder, values)
    elif name in texts[:-1] and words[key_at := texts.index(name)].flag is not None:  # --opts NAME VALUE
        _refuse_if_tuned(words[key_at + 1], name)
        texts[key_at + 1] = str(placeholder)
    elif (variable := variable_of(container, name)) and "value" in variable:
        variable["value"] = str(placeholder)
    elif file := _file_with(name, container, snapshot_of):
        add_setting(container, Setting(file, name, str(placeholder)))
    elif not (
        _replace_in_program_text(words, texts, placeholder, values) or _add(words, texts, key, placeholder)
    ):
        return None
    set_words(container, texts)
    return values


def _positions_of(words: list[Word], name: str) -> list[int]:
    exact = [position for position, word in enumerate(words) if word.name == name]
    return exact or [position for position, word in enumerate(words) if _is_alike(word, name)]


def _is_alike(word: Word, name: str) -> bool:
    spelt, wanted = (each.replace("-", "_") for each in (word.name, name))
    return spelt == wanted or (word.role is Role.VARIABLE and spelt == wanted.upper())


def _file_with(key: str, container: Json, snapshot_of: SnapshotOf) -> str:
    """A file of `--set-in` that has the key, or the empty text."""
    files = ((each.file, snapshot_of(each.file)) for each in settings_of(container))
    return next((file for file, content in files if content and key in keys_in(file, content)), "")


def _replace(
    words: list[Word], texts: list[str], position: int, placeholder: Placeholder, values: list[str]
) -> list[str]:
    word, name = words[position], placeholder.name
    if word.prefix:
        _refuse_if_tuned(word, name)
        texts[position] = word.prefix + str(placeholder)
        return values
    following = [words[each] for each in values_of(words, position) if words[each].role is Role.PLAIN]
    as_switch = [value_for([word.text, ""], each) for each in values]
    are_truths = all(each.lower() in ("true", "false") for each in values)
    takes_truths = following and value_for([word.text, ""], following[0].text) in (word.text, "")
    if not following or (are_truths and not takes_truths):
        if not set(as_switch) <= {word.text, ""}:
            raise ClientError(f"{word.text} takes no value in the command: use --set {name}=true,false")
        if following:
            raise ClientError(
                f"{quoted(following[0].text)} may or may not be the value of {word.text}, so nothing is "
                f"changed. Tune it as '{{{word.text},}}' instead"
            )
        texts[position] = str(Placeholder(name, optional=True))
        return as_switch
    _refuse_if_tuned(following[0], name)
    if following[1:] and finite(following[1].text) is not None:
        raise ClientError(f"{word.text} has several values in the command, and --set gives it only one")
    if finite(following[0].text) is None and all(finite(each) is not None for each in values):
        raise ClientError(
            f"{quoted(following[0].text)} is no number, so it may not be the value of {word.text}, and "
            f"nothing is changed. Join the two as {word.text}=VALUE in the command of `tune`"
        )
    texts[position + 1] = str(placeholder)
    return values


def _refuse_if_tuned(word: Word, name: str) -> None:
    for other in placeholders_in(word.text):
        raise ClientError(f"the value of {name} is made from the parameter {other.name}: --set that instead")


def _replace_in_program_text(
    words: list[Word], texts: list[str], placeholder: Placeholder, values: list[str]
) -> bool:
    """Replaces the value in a script for `sh -c`, if that has the flag or the variable just once."""
    name = re.escape(placeholder.name)
    setting = re.compile(rf"(?<!\S)(--?{name}(?: +|=)|{name}=)(?!--)([-+\w./]+)(?![^\s;&|)])")
    for position in _shell_scripts(words):
        if not re.search(rf"(?<!\S)-*{name}(?![-\w])", texts[position]):
            continue
        found = setting.findall(texts[position])
        if len(found) != 1 or any(shlex.quote(each) != each for each in values):
            raise ClientError(
                f"the script after -c has {placeholder.name}, but not once with a plain value, so it "
                "cannot be changed safely. Pass it to the script as an argument"
            )
        texts[position] = setting.sub(lambda found: found[1] + str(placeholder), texts[position])
        return True
    return False


def _shell_scripts(words: list[Word]) -> list[int]:
    return [
        position
        for position, word in enumerate(words)
        if word.role is Role.PROGRAM_TEXT
        and any(SHELL.fullmatch(each.text.rpartition("/")[2]) for each in words[:position])
    ]


def _add(words: list[Word], texts: list[str], key: str, placeholder: Placeholder) -> bool:
    """Adds the parameter in the style of the last one, unless the script would be unlikely to get it."""
    name = placeholder.name
    tuned = [word for word in words if OPENING in word.text and word.role is not Role.PROGRAM_TEXT]
    variables = [position for position, word in enumerate(words) if word.role is Role.VARIABLE]
    if variables and name.isupper():
        texts.insert(variables[-1] + 1, f"{name}={placeholder}")
        return True
    arguments = [word for word in tuned if word.role is not Role.VARIABLE]
    if not arguments or not all(_PASSES_ITS_ARGUMENTS.search(texts[each]) for each in _shell_scripts(words)):
        return False
    if arguments[-1].is_override and arguments[-1].flag is None:
        texts.append(f"{key}={placeholder}")
    elif arguments[-1].is_override and "." in name:  # as after --cfg-options
        texts.insert(words.index(arguments[-1]) + 1, f"{key}={placeholder}")
    elif arguments[-1].prefix.startswith("-"):
        texts.append(f"--{name}={placeholder}")
    else:
        texts += [f"--{name}", str(placeholder)]
    return True
