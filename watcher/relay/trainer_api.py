"""Serves the HTTP call behind `kubeflow.trainer.update_trainjob_status()` and Hugging Face's callback.

The path and the token are ignored, since only the job's own pod can connect.
"""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from watcher.relay.loopback import MESSAGE_BYTES, TOO_LARGE, LoopbackServer
from watcher.relay.pushed import Metrics

_SHAPE = '{"trainerStatus": {"metrics": [{"name": "loss", "value": "0.5"}]}}'


class TrainerHandler(BaseHTTPRequestHandler):
    server: LoopbackServer
    timeout = 10  # Trainer's SDK gives up after 5 seconds

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
        except ValueError:
            length = -1
        if length < 0:
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "its length is not stated; send a Content-Length")
        elif length > MESSAGE_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
        elif (metrics := _metrics_of(body := self.rfile.read(length))) is None:
            self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, f"it cannot be decoded; send JSON like {_SHAPE}")
        else:
            self.server.pushed.add_status(metrics)  # first, since the job may exit as soon as it is answered
            self._answer(HTTPStatus.OK, body)

    def log_message(self, format: str, *args: Any) -> None:
        """Prints nothing, because the relay's log is for the metrics."""

    def _refuse(self, code: HTTPStatus, cause: str) -> None:
        sentence = f"A call to Trainer's API was refused, as {cause}."
        self.server.pushed.complain(sentence)  # the SDK hides the answer from the user
        status = {
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": code,
            "message": sentence,
        }
        self._answer(code, json.dumps(status).encode())

    def _answer(self, code: HTTPStatus, body: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _metrics_of(body: bytes) -> Metrics | None:
    """None if the body has another shape. A value sent as a JSON number keeps its spelling."""
    try:
        status = json.loads(body, parse_float=str, parse_int=str, parse_constant=str)["trainerStatus"]
        metrics = [(entry["name"], entry["value"]) for entry in status.get("metrics") or []]
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return None
    return metrics if all(isinstance(text, str) for pair in metrics for text in pair) else None
