"""A real Prometheus, and promtool. `python -m tests.harness.prometheus` fetches them ahead of time."""

import json
import math
import shutil
import subprocess
import tempfile
from pathlib import Path

import urllib3

from tests.harness.waiting import eventually
from watcher.local.binaries import Bundle, cache_prefix, cached_programs
from watcher.local.component import free_port

_VERSION = "2.34.0"
_SERVER = Bundle(
    folder=f"prometheus-{_VERSION}",
    title=f"Prometheus {_VERSION}",
    packages=(f"prometheus =={_VERSION}",),
    programs=("prometheus",),
    other_ways="put your own prometheus on PATH",
)


def find_server():
    return Path(shutil.which("prometheus") or cached_programs(_SERVER) / "prometheus")


def find_promtool():
    """None if it cannot be had. conda-forge lacks it; unpacking Debian's package needs no root."""
    cached = cache_prefix().parent / "promtool"
    if own := shutil.which("promtool"):
        return Path(own)
    if not cached.exists() and shutil.which("apt-get"):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
            for package in ("promtool", "prometheus"):  # it has had its own package since Debian 13
                if subprocess.run(
                    ["apt-get", "download", package], cwd=folder, capture_output=True
                ).returncode:
                    continue
                subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
                Path(folder, "usr/bin/promtool").replace(cached)
                break
    return cached if cached.exists() else None


class Prometheus:
    """A context manager that runs the server on loopback with this config."""

    def __init__(self, folder, config):
        self._folder = folder
        (folder / "prometheus.yaml").write_text(json.dumps(config))

    def __enter__(self):
        self._address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=prometheus.yaml", f"--web.listen-address={self._address}", "--log.level=warn"]
        self._process = subprocess.Popen([find_server(), *flags], cwd=self._folder)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def wait_ready(self):
        def ready():
            if self._process.poll() is not None:
                raise RuntimeError(f"Prometheus exited with {self._process.returncode}")
            try:
                return self._get("/-/ready").status == 200
            except urllib3.exceptions.HTTPError:
                return False

        eventually(ready, what="for Prometheus")

    def api(self, path, **fields):
        answer = self._get(f"/api/v1/{path}", **fields).json()
        if answer["status"] != "success":
            raise RuntimeError(f"{fields}: {answer}")
        return answer["data"]

    def query(self, expression):
        """The values that are numbers, one for each series."""
        values = [float(series["value"][1]) for series in self.api("query", query=expression)["result"]]
        return [value for value in values if not math.isnan(value)]

    def _get(self, path, **fields):
        return urllib3.request(
            "GET", f"http://{self._address}{path}", fields=fields, retries=False, timeout=30
        )


if __name__ == "__main__":
    print(find_server())
    print(find_promtool() or "No promtool: the tests that need it will be skipped.")
