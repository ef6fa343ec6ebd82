"""A mutating admission webhook on loopback, as an operator installs one to fill in defaults."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.certificates import OldAuthority


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


@contextmanager
def defaulting_webhook(admin, folder, group, defaults):
    """While it is open, each new object of the API group gets the fields of `defaults(name)` in its spec."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            fields = defaults(request["object"]["metadata"]["name"]).items()
            patch = json.dumps(
                [{"op": "add", "path": f"/spec/{key}", "value": value} for key, value in fields]
            )
            answer = {
                "uid": request["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": _encoded(patch),
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": answer}).encode())

    authority, context = OldAuthority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (folder / "webhook.pem").write_text("".join(authority.issue("localhost")))
    context.load_cert_chain(folder / "webhook.pem")
    configurations = admin.collection("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = {
            "url": f"https://localhost:{server.server_port}",
            "caBundle": _encoded(authority.certificate),
        }
        hook = {
            "name": f"defaults.{group}",
            "clientConfig": address,
            "rules": [
                {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        configurations.create({"metadata": {"name": group}, "webhooks": [hook]})
        try:
            yield
        finally:
            configurations.delete(group)
            server.shutdown()
