"""A bare client for the local cluster's own tests, which should not rest on the code that runs on it."""

import json
import ssl
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

PODS = "/api/v1/namespaces/default/pods"


def eventually(probe, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def shell(script, name="main", **fields):
    return {"name": name, "image": "none", "command": ["sh", "-c", script], **fields}


def python(script, name="main", **fields):
    return {"name": name, "image": "none", "command": ["python", "-c"], "args": [script], **fields}


class Api:
    def __init__(self, server, ca_file, token):
        self.server, self.token = server, token
        self.tls = ssl.create_default_context(cafile=ca_file)
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        self._opener = urllib.request.build_opener(*handlers)

    @classmethod
    def of(cls, cluster):
        return cls(cluster.server, cluster.ca_file, cluster.admin_token)

    def open(self, method, path, body=None, **query):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.server}{path}?{urlencode(query)}"
        return self._opener.open(urllib.request.Request(url, data, headers, method=method), timeout=60)

    def call(self, method, path, body=None, **query):
        with self.open(method, path, body, **query) as response:
            return json.load(response)

    def create_pod(self, name, *containers, metadata=None, **spec):
        spec = {"restartPolicy": "Never", "containers": containers, **spec}
        return self.call("POST", PODS, {"metadata": {"name": name, **(metadata or {})}, "spec": spec})

    def pod(self, name):
        return self.call("GET", f"{PODS}/{name}")

    def is_gone(self, name):
        return not self.call("GET", PODS, fieldSelector=f"metadata.name={name}")["items"]

    def wait_for(self, name, holds):
        """The pod's status, once `holds` is true of it."""
        return eventually(lambda: holds(status := self.pod(name)["status"]) and status)

    def running(self, name):
        return self.wait_for(name, lambda status: status["phase"] == "Running")

    def finished(self, name):
        return self.wait_for(name, lambda status: status["phase"] in ("Succeeded", "Failed"))

    def follow(self, name, **query):
        return self.open("GET", f"{PODS}/{name}/log", follow="true", **query)

    def log(self, name, **query):
        with self.open("GET", f"{PODS}/{name}/log", **query) as response:
            return response.read()

    def first_line(self, name):
        self.running(name)
        with self.follow(name) as stream:
            return stream.readline()
