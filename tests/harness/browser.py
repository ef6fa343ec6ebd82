"""Headless Chromium, driven through its debugging port on loopback, and the dashboard for it to show."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import urllib3
import websocket

from tests.harness.service import ROOT
from tests.harness.waiting import eventually

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,1600"),
    "--remote-debugging-port=0",
)
KEYS = {"Tab": (9, ""), "Enter": (13, "\r"), " ": (32, " ")}


class Tab:
    def __init__(self, connection):
        self._connection = connection
        self.events = []
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        while "id" not in (message := json.loads(self._connection.recv())):
            self.events.append(message)
        return message["result"]

    def open(self, address):
        self._load("Page.navigate", url=address)

    def reload(self):
        self._load("Page.reload")

    def _load(self, method, **params):
        self.value("window.isOldPage = true")
        self.call(method, **params)
        eventually(lambda: self.value("!window.isOldPage && document.readyState == 'complete'"))

    def look_like(self, width=1280, height=1600, theme="light"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def press(self, key):
        code, text = KEYS[key]
        for event in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=event, key=key, windowsVirtualKeyCode=code, text=text)

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def drag(self, selector):
        """With the mouse, across the middle of the element."""
        box = self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        for event, share in (
            ("mousePressed", 0.3),
            ("mouseMoved", 0.5),
            ("mouseMoved", 0.7),
            ("mouseReleased", 0.7),
        ):
            x, y = box["x"] + share * box["width"], box["y"] + share * box["height"]
            self.call(
                "Input.dispatchMouseEvent", type=event, x=x, y=y, button="left", buttons=1, clickCount=1
            )

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(
            f"Array.from(document.querySelectorAll({json.dumps(selector)}), each => each.textContent)"
        )

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]


@contextmanager
def chromium(folder):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it refuses to start otherwise
    command = [program, *FLAGS, *as_root, f"--user-data-dir={folder}", "about:blank"]
    port_file = folder / "DevToolsActivePort"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            port = eventually(lambda: port_file.exists() and port_file.read_text().split(), timeout=120)[0]
            listing = f"http://127.0.0.1:{port}/json"
            [page, *_] = eventually(
                lambda: [
                    each
                    for each in urllib3.request("GET", listing, timeout=60).json()
                    if each["type"] == "page"
                ]
            )
            options = {"timeout": 120, "suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
            with closing(websocket.create_connection(page["webSocketDebuggerUrl"], **options)) as connection:
                yield Tab(connection)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dashboard(*options):
    """Yields the printed address. The command must end cleanly, with no traceback."""
    command = [sys.executable, "-m", "watcher", "ui", "--no-browser", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
        said = process.communicate()[1]
    assert process.returncode == 0 and "Traceback" not in said, said


def shows(tab, selector, text):
    eventually(lambda: any(text in each for each in tab.texts(selector)), what=f"for {text} in {selector}")
