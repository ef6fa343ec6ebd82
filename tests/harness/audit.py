"""The requests that the API server refused, from its audit log. Code can swallow a 403; this log cannot."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime
from fnmatch import fnmatchcase

# The tests' own client, the node and the controller manager are administrators, and are left out.
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}


class AuditLog:
    def __init__(self, folder):
        self._file = folder / "audit.log"
        self._file.touch()
        policy = folder / "policy.json"
        policy.write_text(json.dumps(_POLICY))
        self.apiserver_args = [
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self._file}",
            "--audit-log-maxsize=10000",  # megabytes, so that it is never rotated
        ]
        self.start_afresh()

    def start_afresh(self):
        self._offset, self._since = self._file.stat().st_size, datetime.now(UTC)
        self._excused = []

    @contextmanager
    def excusing(self):
        """Requests that arrive during this block may be refused."""
        start = datetime.now(UTC)
        yield
        self._excused.append((start, datetime.now(UTC)))

    def refusals(self, but=()):
        """The server's reason for each "VERB RESOURCE" that got a 403 and matches no pattern in `but`."""
        with self._file.open("rb") as log:
            log.seek(self._offset)
            events = [json.loads(line) for line in log if b'"code":403' in line and line.endswith(b"\n")]
        return {
            _request(event): event["responseStatus"].get("message", "")
            for event in events
            if self._counts(datetime.fromisoformat(event["requestReceivedTimestamp"]))
            and not any(fnmatchcase(_request(event), pattern) for pattern in but)
        }

    def _counts(self, arrival):
        return arrival >= self._since and not any(start <= arrival <= end for start, end in self._excused)


def _request(event):
    target = event.get("objectRef", {})
    resource = "/".join(filter(None, [target.get("resource"), target.get("subresource")]))
    return f"{event['verb']} {resource or event['requestURI']}"
