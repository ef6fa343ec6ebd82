"""Runs a kubeconfig's exec plugin.

The library's runner has no time limit, gives `provideClusterInfo` a path in place of the CA, and goes on
without credentials when the plugin fails.
"""

import base64
import os
import subprocess
from datetime import datetime
from typing import Any

import msgspec

from watcher.api.text import quoted, shorten
from watcher.kube.access import CredentialsError
from watcher.kube.access.kubeconfig import Cluster, Confidential, Plugin

_SECONDS = 30.0
_SECONDS_ON_A_TERMINAL = 300.0  # a person may have to log in with a browser
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(Confidential, frozen=True, rename="camel"):
    """The status of an ExecCredential."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(Confidential, frozen=True, rename="camel"):
    api_version: str
    status: Issued


def run_plugin(plugin: Plugin, cluster: Cluster) -> Issued:
    """Blocks until the plugin ends. No error quotes its arguments, environment or standard output."""
    name = f"the kubeconfig's exec plugin {quoted(plugin.command)}"
    output = _run(name, plugin, cluster)
    remedy = "Update the plugin, or correct its entry in the kubeconfig."
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CredentialsError(f"{name} did not print an ExecCredential. {remedy}") from None
    if answer.api_version != plugin.api_version:
        raise CredentialsError(
            f"{name} answered in {quoted(answer.api_version)}, not {quoted(plugin.api_version)}. {remedy}"
        )
    if not answer.status.token and not answer.status.client_certificate_data:
        raise CredentialsError(f"{name} gave neither a token nor a certificate. {remedy}")
    return answer.status


def _run(name: str, plugin: Plugin, cluster: Cluster) -> bytes:
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise CredentialsError(f"{name} needs a terminal: run this on one, or change its interactiveMode")
    spec: dict[str, Any] = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    on_terminal = os.isatty(2)
    try:
        return subprocess.run(
            [plugin.command, *plugin.args],
            env=os.environ | variables,
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if on_terminal else subprocess.PIPE,
            timeout=_SECONDS_ON_A_TERMINAL if on_terminal else _SECONDS,
            check=True,
        ).stdout
    except OSError as error:
        remedy = " ".join(plugin.install_hint.split()) or "Install it, or correct its command."
        raise CredentialsError(f"cannot start {name}: {error.strerror}. {shorten(remedy, 500)}") from None
    except subprocess.CalledProcessError as error:
        problem, said = f"failed with exit code {error.returncode}", error.stderr
    except subprocess.TimeoutExpired as error:
        problem, said = f"did not end within {error.timeout:g} s", error.stderr
    if said := " ".join((said or b"").decode(errors="replace").split()):
        problem += f" ({shorten(said[-500:], 500)})"
    raise CredentialsError(f"{name} {problem}. Log in again, and check that kubectl works with this context.")


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(cluster.read_authority()).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.extension for each in cluster.extensions if each.name == _CONFIG_EXTENSION), None)
    return {key: value for key, value in info.items() if value} | {"config": config}
