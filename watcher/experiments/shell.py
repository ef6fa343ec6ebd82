"""Katib's shell around the primary container, for the kinds whose profile says where the pods are."""

from watcher.api import fields
from watcher.api.errors import InvalidSpecError
from watcher.api.model import Json
from watcher.kinds.primary import primary_containers
from watcher.kinds.profiles import Profile

_SHELLS = (["sh", "-c"], ["bash", "-c"])


def wrap_in_shell(job: Json, profile: Profile, name: str) -> None:
    """As Katib does: join command and args with spaces, and hand that text to a shell."""
    primaries = [each.container for each in primary_containers(job, profile, name)]
    if not primaries or not all(container.get("command") for container in primaries):
        raise InvalidSpecError(
            "spec.trialTemplate.wrapInShell needs a primary container with a command in the template: "
            "give one, or remove the field"
        )
    for container in primaries:
        words = [str(word) for key in ("command.*", "args.*") for word in fields.find_all(container, key)]
        shell, words = (words[:2], words[2:]) if words[:2] in _SHELLS else (["sh", "-c"], words)
        container["command"], container["args"] = shell, [" ".join(words)]
