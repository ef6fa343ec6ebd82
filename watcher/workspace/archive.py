"""A folder as a stream in tar format: the code on its way to a pod, and a Trial's files on their way back."""

import io
import os
import secrets
import shutil
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

OWN_FOLDER = ".trial-watcher"  # in a Trial's folder, for what we need there and the user does not
_CHUNK_BYTES = 2**20


def names_in(root: Path) -> Iterator[str]:
    """All that is below `root` and is the user's. Links are not followed."""
    for entry in sorted(root.iterdir()):
        if entry.name != OWN_FOLDER:
            yield entry.name
            if entry.is_dir() and not entry.is_symlink():
                yield from (f"{entry.name}/{name}" for name in names_in(entry))


def pack(root: Path, names: Iterable[str], output: IO[bytes], more: Mapping[str, bytes]) -> None:
    """Writes these entries of `root`, and then the files in `more`. Equal contents give equal bytes."""
    with tarfile.open(fileobj=output, mode="w|") as archive:
        for name in names:
            path, member = root / name, tarfile.TarInfo(name)
            if path.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, _portable_target(path, root)
                archive.addfile(member)
            elif path.is_dir():
                member.type = tarfile.DIRTYPE
                archive.addfile(member)
            elif path.is_file():
                member.size, member.mode = path.stat().st_size, 0o644 | path.stat().st_mode & 0o111
                with path.open("rb") as file:
                    archive.addfile(member, file)
        for name, content in more.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def unpack(source: IO[bytes], root: Path) -> None:
    """Adds what `root` lacks, and changes nothing that is there. Raises TarError for a path outside it."""
    with tarfile.open(fileobj=source, mode="r|*") as archive:
        for member in archive:
            path = root / member.name
            if path.name == ".." or not path.parent.resolve().is_relative_to(root.resolve()):
                raise tarfile.TarError(f"{member.name!r} leads out of the folder")
            if member.isfile() and (content := archive.extractfile(member)):
                add_file(path, content, is_program=bool(member.mode & 0o100))
                continue
            with suppress(FileExistsError):
                if member.issym():
                    path.symlink_to(member.linkname)
                elif member.isdir():
                    path.mkdir()


def content_of(packed: bytes, name: str) -> bytes:
    """One file of an archive, or the file that this link leads to. Raises KeyError if there is none."""
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        if (file := archive.extractfile(name)) is None:
            raise KeyError(name)
        return file.read()


def add_file(path: Path, content: IO[bytes], *, is_program: bool = False) -> None:
    """Does nothing if the file exists. It appears whole or not at all, as several pods may add it."""
    if os.path.lexists(path):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(8)}")
    partial.touch(0o777 if is_program else 0o666)
    with partial.open("wb") as file:
        shutil.copyfileobj(content, file, _CHUNK_BYTES)
    partial.rename(path)


def _portable_target(link: Path, root: Path) -> str:
    """A link to an absolute path within the folder becomes relative, since the folder moves."""
    target = link.readlink()
    return os.path.relpath(target, link.parent) if target.is_relative_to(root) else str(target)
