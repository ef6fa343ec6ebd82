"""What the controller's image does in a cluster's pods: python -m watcher.workspace.in_pod VERB FOLDER...

prepare FOLDER [CODE]   as an init container, fills a Trial's folder from the parts of an archive in CODE
send FOLDER             gives the folder to `best --download`, which connects through the kubelet
"""

import io
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from watcher.workspace import archive
from watcher.workspace.config_files import edited, settings_in

MODULE = "watcher.workspace.in_pod"
PORT = 6791
READY = b"The folder is ready to be sent."
_LONGEST_WAIT = 600.0  # for a command that has been killed


def prepare(folder: Path, code: Path | None = None) -> None:
    """A later pod of the same Trial finds the folder as the one before has left it."""
    # The script's user is known only to its image, so every user may write.
    os.umask(0)
    with suppress(PermissionError):
        folder.chmod(folder.stat().st_mode | 0o777)
    if not os.access(folder, os.W_OK):
        sys.exit(
            f"The user {os.getuid()} may not write to the claim of --outputs. Let that user write to the "
            "volume's top folder, or set a runAsUser that may in a --template."
        )
    if code is None:
        return
    packed = b"".join(part.read_bytes() for part in sorted(code.glob("[0-9]*")))
    for name, content in _edited_files(packed).items():
        archive.add_file(folder / name, io.BytesIO(content))
    archive.unpack(io.BytesIO(packed), folder)


def _edited_files(packed: bytes) -> dict[str, bytes]:
    """The Trial's own copies of the files of `--set-in`."""
    contents: dict[str, bytes] = {}
    for setting in settings_in(os.environ):
        before = contents.get(setting.file) or archive.content_of(packed, setting.file)
        contents[setting.file] = edited(before, setting)
    return contents


def send(folder: Path) -> None:
    """It listens on loopback, so only those who may forward this pod's ports can reach it."""
    with socket.create_server(("127.0.0.1", PORT)) as server:
        server.settimeout(_LONGEST_WAIT)
        print(READY.decode(), flush=True)
        connection, _ = server.accept()
    with connection:
        connection.settimeout(_LONGEST_WAIT)
        with connection.makefile("wb") as output:
            archive.pack(folder, archive.names_in(folder), output, {})
        connection.recv(1)  # the client closes first, so it can take any earlier end for a failure


if __name__ == "__main__":
    verb, *paths = sys.argv[1:]
    try:
        prepare(*map(Path, paths)) if verb == "prepare" else send(Path(paths[0]))
    except OSError as error:
        sys.exit(f"Cannot {verb} the Trial's folder: {error}")
