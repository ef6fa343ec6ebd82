"""Chooses the files that `--code` sends to a cluster: all but what git ignores, environments and secrets."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from fnmatch import fnmatch
from pathlib import Path

from watcher.workspace import snapshot
from watcher.workspace.folder import RESULT

MOST_ENTRIES = 20_000
MOST_BYTES = 32 * 2**20  # before compression
_SECRET_NAMES = (
    *(
        ".env",
        ".env[-._~]*",
        "*.env",
        ".envrc",
        "*kubeconfig",
        ".netrc",
        ".pypirc",
        ".git-credentials",
        "kaggle.json",
    ),
    *("*.p12", "*.pfx", "*.jks", "*.ppk", ".ssh", ".gnupg", ".aws", ".kube"),
)
# With the start of the key itself, so that code which only names the header is not taken for one.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.{0,120}?[A-Za-z0-9+/]{40}", re.DOTALL
)


class SelectionError(Exception):
    """The message gives the cause and the remedy."""


class Selection:
    """Paths are relative to `root`. Those in `skipped` are left out in silence. Raises OSError too."""

    def __init__(self, root: Path, skipped: Collection[str] = ()) -> None:
        self.root = root
        self.names: list[str] = []  # each folder before its content
        self.sizes: dict[str, int] = {}  # of the regular files
        self.secrets: list[str] = []  # left out
        self._left_out = {root / name for name in skipped}
        self._ignored = set(_ignored_in(root))
        if root == Path.home().resolve():  # whose hidden files are settings, caches and logins
            self._left_out.update(root.glob(".*"))
        self._visit(root)
        if not self.is_too_large:
            keys = {name for name in self.sizes if _PRIVATE_KEY.search((root / name).read_bytes())}
            self.secrets += sorted(keys)
            self.names = [name for name in self.names if name not in keys]
            self.sizes = {name: size for name, size in self.sizes.items() if name not in keys}

    @property
    def is_too_large(self) -> bool:
        return len(self.names) > MOST_ENTRIES or sum(self.sizes.values()) > MOST_BYTES

    @property
    def fullest_folder(self) -> tuple[str, int]:
        """Of the folders directly in `root`, the one with the most entries, and their number."""
        counts = Counter(name.partition("/")[0] for name in self.names if "/" in name)
        return max(counts.items(), key=lambda each: each[1], default=("", 0))

    @property
    def broken_links(self) -> list[str]:
        """Those that lead to something which is not among the files."""
        links = (name for name in self.names if (self.root / name).is_symlink())
        sent = {".", *self.names}
        return [
            name
            for name in links
            if os.path.relpath(os.path.realpath(self.root / name), self.root) not in sent
        ]

    def _visit(self, folder: Path) -> None:
        entries = sorted(folder.iterdir())
        if folder != self.root and folder / ".git" in entries:  # such as a submodule
            self._ignored.update(_ignored_in(folder))
        for path in entries:
            if len(self.names) > MOST_ENTRIES:
                return
            name, is_folder = str(path.relative_to(self.root)), path.is_dir() and not path.is_symlink()
            if path in self._left_out or path.name == ".git" or (is_folder and _holds_no_code(path)):
                continue
            if path in self._ignored:
                # A script may take a folder for granted, but download its data only if there is none.
                self.names += [name] * (is_folder and not path.name.startswith((".", "data")))
                continue
            if any(fnmatch(path.name, pattern) for pattern in _SECRET_NAMES):
                self.secrets.append(name)
                continue
            self.names.append(name)
            if is_folder:
                self._visit(path)
            elif path.is_file() and not path.is_symlink():
                self.sizes[name] = path.stat().st_size


def _holds_no_code(folder: Path) -> bool:
    return snapshot.holds_no_code(folder) or os.path.lexists(folder / RESULT)  # as after `best --download`


def _ignored_in(folder: Path) -> Iterator[Path]:
    """Outside a checkout, or where the checkout ignores the whole folder, its own `.gitignore` counts."""
    is_in_checkout = (snapshot.project_of(folder) / ".git").exists()
    if is_in_checkout and _git(folder, "check-ignore", ".", allowed=1):
        is_in_checkout = False
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    if is_in_checkout:
        found = _git(folder, *listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--quiet", "--bare", empty)
            found = _git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
    return (folder / name for name in os.fsdecode(found).split("\0") if name)


def _git(folder: Path, *arguments: str, allowed: int = 0) -> bytes:
    """`allowed` is an exit code that is no failure, besides 0."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise SelectionError("only git can tell which files it ignores: install it") from None
    if done.returncode not in (0, allowed):
        raise SelectionError(f"git cannot tell which files it ignores: {os.fsdecode(done.stderr).strip()}")
    return done.stdout
