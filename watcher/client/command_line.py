"""A command line as words with their roles and flags. `tune`, `best` and `rerun` all use `parse`."""

import re
from enum import Enum, auto
from pathlib import PurePath
from typing import NamedTuple

from watcher.api import fields, labels
from watcher.api.model import Json
from watcher.local.node.environment import expand

DEFAULT_PORT = "29500"  # of torch.distributed
SHELL = re.compile(r"(ba|da|z)?sh")
INTERPRETER = re.compile(rf"python[\d.]*|perl|node|Rscript|julia|{SHELL.pattern}")
_EXPANDABLE = re.compile(r"\$(?=[$(])")
_NAME = r"[A-Za-z_][-\w./]*"
_FLAG = re.compile(rf"--?({_NAME})")
_CHOICE_OF_FLAGS = re.compile(rf"\{{[\s,]*--?({_NAME})")  # such as {--amp,}
_ASSIGNMENT = re.compile(rf"[-+]*({_NAME})=")
_RUNS_NEXT_WORD = re.compile(r"-[A-Za-z]*c|-e")
_SCRIPTS = (".py", ".sh")
_LAUNCHERS = ("torchrun", "deepspeed")


class Role(Enum):
    FLAG = auto()  # --lr
    ASSIGNMENT = auto()  # --lr=0.1, or Hydra's lr=0.1
    VARIABLE = auto()  # LR=0.1, after `env`
    PROGRAM_TEXT = auto()  # what follows `python -c` or `sh -c`
    PLAIN = auto()


class Word(NamedTuple):
    text: str
    role: Role = Role.PLAIN
    name: str = ""  # of a flag, an assignment or a variable
    prefix: str = ""  # of the last two: all up to the value
    # The position of the flag whose value it may be. Only the script knows how many values a flag takes.
    flag: int | None = None

    @property
    def value(self) -> str:
        return self.text.removeprefix(self.prefix)

    @property
    def is_override(self) -> bool:
        """True for Hydra's `key=value`, whose value has a syntax of its own."""
        return self.role is Role.ASSIGNMENT and not self.prefix.startswith("-")


def parse(texts: list[str]) -> list[Word]:
    words: list[Word] = []
    flag: int | None = None
    program = ""  # the last word before this one that is no flag or variable
    for position, text in enumerate(texts):
        before = words[-1] if words else Word("")
        is_interpreted = bool(INTERPRETER.fullmatch(program))
        if is_interpreted and _RUNS_NEXT_WORD.fullmatch(before.text):
            word = Word(text, Role.PROGRAM_TEXT)
        elif found := _ASSIGNMENT.match(text):
            role = Role.VARIABLE if program == "env" else Role.ASSIGNMENT
            word = Word(text, role, found[1], found[0])
            # As in `--options a=1 b=2`.
            goes_on = word.is_override and before.role in (Role.FLAG, Role.ASSIGNMENT)
            word = word._replace(flag=(flag := flag if goes_on else None))
        elif found := _FLAG.fullmatch(text) or _CHOICE_OF_FLAGS.match(text):
            word = Word(text, Role.FLAG, found[1])
            flag = None if is_interpreted or text.startswith("{") else position
        else:
            word = Word(text, flag=None if before.role is Role.ASSIGNMENT or text == "--" else flag)
            flag = None if text.endswith(_SCRIPTS) else word.flag
        if word.role not in (Role.FLAG, Role.VARIABLE):
            program = PurePath(text).name if word.flag is None else ""
        words.append(word)
    return words


def script_of(words: list[str]) -> str:
    """The file that the command's interpreter runs, as in `python -u train.py`. Empty if in doubt."""
    if not (words and (INTERPRETER.fullmatch(PurePath(words[0]).name) or words[0] in _LAUNCHERS)):
        return ""
    is_launcher = words[0] in _LAUNCHERS  # whose own flags take values
    ends = (
        each
        for each in words[1:]
        if each in ("-m", "-c") or each.endswith(_SCRIPTS) or not (is_launcher or each.startswith("-"))
    )
    first = next(ends, "")
    return first if first.endswith(_SCRIPTS) and "$" not in first and not first.startswith("-") else ""


def values_of(words: list[Word], flag: int) -> list[int]:
    """The positions of the words that may be the values of the flag at that position."""
    return [position for position, word in enumerate(words) if word.flag == flag]


def escape(word: str) -> str:
    """Escapes a word for a container's command or args, where Kubernetes expands `$(NAME)` and `$$`."""
    return word.replace("$", "$$") if _EXPANDABLE.search(word) else word


def unescape(word: str, trial: str = "") -> str:
    """The word for a run by hand. That gets no Trial's folder, whose model it would overwrite."""
    by_hand = {labels.DIR_VARIABLE: ".", labels.PORT_VARIABLE: DEFAULT_PORT}
    return expand(word, by_hand | ({labels.TRIAL_NAME_VARIABLE: trial} if trial else {}))


def words_of(container: Json) -> list[str]:
    return [str(word) for path in ("command.*", "args.*") for word in fields.find_all(container, path)]


def set_words(container: Json, words: list[str]) -> None:
    """Stores the words in the container. Its `command` keeps its length if it has `args`."""
    length = len(container.get("command") or ()) if container.get("args") else len(words)
    container |= {key: part for key, part in (("command", words[:length]), ("args", words[length:])) if part}
