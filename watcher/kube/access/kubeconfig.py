"""Reads kubeconfig files, merges them as kubectl does, and selects one context.

The library's merger takes the last current context and not the first, refuses an empty file, and quotes
whole entries, tokens included, in its errors.
"""

import base64
import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import field

from watcher.api.text import did_you_mean, quoted
from watcher.kube.access import CredentialsError

T = TypeVar("T")

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Confidential(msgspec.Struct, frozen=True):
    """A struct whose repr shows no field."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class Extension(Confidential, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(Confidential, frozen=True, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()

    def read_authority(self) -> bytes:
        return read_pem("certificate-authority", self.certificate_authority, self.certificate_authority_data)


class Variable(Confidential, frozen=True):
    name: str
    value: str = ""


class Plugin(Confidential, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(Confidential, frozen=True):
    name: str
    config: dict[str, str] = {}


class User(Confidential, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    plugin: Plugin | None = field(name="exec", default=None)
    auth_provider: AuthProvider | None = None
    as_user: str = field(name="as", default="")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(Confidential, frozen=True):
    """A context, with the cluster and the user that it names."""

    name: str
    cluster: Cluster
    user_name: str
    user: User
    namespace: str


class _ContextEntry(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(Confidential, frozen=True):
    name: str = ""
    cluster: dict[str, Any] = {}
    context: dict[str, Any] = {}
    user: dict[str, Any] = {}


class _File(Confidential, frozen=True, rename="kebab"):
    current_context: str = ""
    clusters: tuple[_Named, ...] = ()
    contexts: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()


class Kubeconfig:
    """The files, merged. The first file that sets the current context, or has an entry of a name, wins."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.current_context = ""
        self._source = f"kubeconfig {os.pathsep.join(map(str, paths))}"
        self._clusters: dict[str, dict[str, Any]] = {}
        self._contexts: dict[str, dict[str, Any]] = {}
        self._users: dict[str, dict[str, Any]] = {}
        for path in paths:
            file = _read(path)
            self.current_context = self.current_context or file.current_context
            for each in file.clusters:
                self._clusters.setdefault(each.name, _with_absolute_paths(each.cluster, path.parent))
            for each in file.contexts:
                self._contexts.setdefault(each.name, each.context)
            for each in file.users:
                self._users.setdefault(each.name, _with_absolute_paths(each.user, path.parent))

    def select(self, name: str) -> Context:
        """Only the entries that this context uses have to be valid."""
        if not name or name not in self._contexts:
            known = list(self._contexts)
            problem = (
                f"no context {quoted(name)}{did_you_mean(name, known)}" if name else "no current context"
            )
            remedy = f"pass --context with one of {known}" if known else "pass another --kubeconfig"
            raise CredentialsError(f"{self._source} has {problem}: {remedy}")
        entry = _convert(self._contexts[name], _ContextEntry, f"{self._source}: context {quoted(name)}")
        if entry.cluster not in self._clusters:
            raise CredentialsError(
                f"{self._source} has no cluster {quoted(entry.cluster)}, which the context {quoted(name)} "
                "names: add it, or pass another --context"
            )
        cluster = _convert(
            self._clusters[entry.cluster], Cluster, f"{self._source}: cluster {quoted(entry.cluster)}"
        )
        user = _convert(self._users.get(entry.user, {}), User, f"{self._source}: user {quoted(entry.user)}")
        return Context(name, cluster, entry.user, user, entry.namespace)


def read_file(key: str, path: str) -> bytes:
    """The file that a kubeconfig names under `key`."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        # The path is not shown: it may be the credential itself, put under the wrong key.
        raise CredentialsError(
            f"cannot read the file that {key} names: {error.strerror}. Correct that path in the kubeconfig."
        ) from None
    if not content.strip():
        raise CredentialsError(f"the {key} {path} is empty: log in again, or correct the path")
    return content


def read_pem(key: str, path: str, data: str) -> bytes:
    """The content of `KEY-data`, else of the file `KEY`. Empty if neither is set."""
    if not data:
        return read_file(key, path) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise CredentialsError(f"the kubeconfig's {key}-data is not base64: encode it") from None


def _read(path: Path) -> _File:
    try:
        content = _as_json(yaml.safe_load(path.read_bytes()))
    except OSError as error:
        raise CredentialsError(f"cannot load kubeconfig {path}: {error.strerror}") from None
    except Exception as error:  # PyYAML raises built-in errors too, and all of them quote the text
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}" if mark else "it"
        raise CredentialsError(f"cannot load kubeconfig {path}: {where} is not valid YAML") from None
    return _convert(content or {}, _File, f"kubeconfig {path}")


def _as_json(value: Any) -> Any:
    """Drops the nulls that kubectl writes for empty lists, and turns YAML's dates back into text."""
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    return value.isoformat() if isinstance(value, date) else value


def _convert(value: Any, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:  # which names types and keys, but no values
        raise CredentialsError(f"cannot load {where}: {error}") from None


def _with_absolute_paths(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A path is relative to the file that holds it. A plugin's command is a path if it has a slash."""
    paths = {key: entry.get(key) for key in _PATH_KEYS}
    entry = entry | {key: str(folder / path) for key, path in paths.items() if path and isinstance(path, str)}
    match entry:
        case {"exec": {"command": str(command)} as plugin} if os.sep in command:
            entry["exec"] = {**plugin, "command": str(folder / command)}
    return entry
