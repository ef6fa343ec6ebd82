"""`trial-watcher ui` on a real cluster, in headless Chromium. The tests write the statuses themselves."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import urllib3

from tests.harness.browser import chromium
from tests.harness.objects import batch_job, trial
from tests.harness.proxy import Cut, Linger
from tests.harness.service import ROOT, write_kubeconfig
from tests.harness.studies import MARKUP, METRIC, SCRIPT, assignments, stored_status
from tests.harness.training import owned_by
from tests.harness.waiting import eventually
from watcher.api.results import CutOff
from watcher.experiments.editor import stop_patch
from watcher.search.schedulers import Stop

OBJECTIVE = {"type": "minimize", "objectiveMetricName": METRIC}
STOPPED = "The rule auto stopped it at step 2: its best x by then, 8, was worse than 3, the cut-off"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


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


def add_experiment(space, name, statuses):
    spec = {"objective": OBJECTIVE, "trialTemplate": {"trialSpec": batch_job()}}
    manifest = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": name}}
    owner = owned_by(space.experiments.create(manifest | {"spec": spec}))
    space.experiments.set_status(name, {"conditions": [{"type": "Running", "status": "True"}]})
    for number, (key, status) in enumerate(statuses.items()):
        parameters = assignments({MARKUP: SCRIPT, "size": 10**number})
        added = trial(key, batch_job(), objective=OBJECTIVE, parameterAssignments=parameters)
        space.trials.create(added | {"metadata": {"name": key, **owner}})
        if status["conditions"][-1].get("message") == STOPPED:
            space.trials.patch(key, stop_patch(Stop(key, STOPPED, cut_off=CutOff(2, 3))))
        space.trials.set_status(key, status)


def shows(tab, selector, text):
    eventually(lambda: any(text in each for each in tab.texts(selector)), what=f"for {text} in {selector}")


def tab_to(tab, selector, text=""):
    """Presses Tab until such an element has the focus."""
    is_there = (
        f"document.activeElement.matches({json.dumps(selector)})"
        f" && document.activeElement.textContent.includes({json.dumps(text)})"
    )
    for _ in range(100):
        tab.press("Tab")
        if tab.value(is_there):
            return
    raise AssertionError(f"the keyboard does not reach {selector} {text}")


def test_the_screens_by_keyboard_with_live_values_and_text_as_text(space, where, tab):
    failure = {"pod": "p", "container": "c", "exitCode": 1, "logTail": f"ValueError: {SCRIPT}"}
    waits = {"type": "Running", "status": "False", "reason": "KindNotInstalled", "message": SCRIPT}
    statuses = {
        "whole": stored_status({METRIC: [5, 3, 1]}, seconds=30),
        "stopped": stored_status({METRIC: [9, 8]}, "EarlyStopped", STOPPED, seconds=10),
        "failed": stored_status({}, "Failed") | {"failure": failure},
        "running": stored_status({METRIC: [7]}, "Running"),
        "waiting": {"conditions": [waits]},
    }
    with dashboard(*where) as address:
        tab.events.clear()
        tab.open(address)
        shows(tab, "#none", f"There are no Experiments in namespace {space.name}")
        assert "token" not in tab.value("location.href + document.cookie")
        add_experiment(space, "first", statuses)
        add_experiment(space, "second", {"other": stored_status({METRIC: [2]})})
        shows(tab, "tbody tr", "KindNotInstalled")
        shows(tab, "tbody tr", "second")

        tab_to(tab, "td a", "first")
        tab.press("Enter")
        shows(tab, "#failures h2", f"1 failed: ValueError: {SCRIPT}")
        shows(tab, "#waiting", SCRIPT)
        shows(tab, "#compute", "saved about 20\N{NO-BREAK SPACE}s")
        shows(tab, "#best .ytitle", METRIC)
        eventually(lambda: len(tab.texts("#curves .scatterlayer .trace")) == 3)

        tab_to(tab, "th a", "size")
        for first in ("whole", "waiting"):
            tab.press("Enter")
            order = "ascending" if first == "whole" else "descending"
            shows(tab, f"th[aria-sort={order}]", "size")
            assert tab.texts("#trials td:nth-child(2)")[0] == first
        space.trials.set_status("running", stored_status({METRIC: [7, 6.25]}, "Running"))
        shows(tab, "#running td", "6.25")
        assert tab.value("document.activeElement.textContent") == "size"
        assert SCRIPT in tab.texts("td") and tab.texts("img, svg a") == []

        tab_to(tab, "#trials td a", "stopped")
        tab.press("Enter")
        shows(tab, "#trial-curves .legendtext", "Cut-off")
        cut_off = tab.value("document.querySelector('.plot').data.at(-1)")
        assert (cut_off["x"], cut_off["y"]) == ([2], [3])

        home = address.partition("/?")[0]
        tab.open(home)
        shows(tab, "tbody tr", "second")
        for _ in range(2):
            tab_to(tab, "input")
            tab.press(" ")
        tab_to(tab, "button")
        tab.press("Enter")
        eventually(lambda: sorted(tab.texts("#by-compute .legendtext")) == ["first", "second"])

        backgrounds = set()
        for theme, path in (("dark", "experiments/{}/first"), ("light", "trials/{}/failed")):
            tab.look_like(360, 800, theme)
            tab.open(f"{home}/{path.format(space.name)}")
            shows(tab, ".notice.bad h2", SCRIPT)
            assert tab.value("document.documentElement.scrollWidth") <= 360
            backgrounds.add(tab.value("getComputedStyle(document.body).backgroundColor"))
        tab.look_like()
        assert len(backgrounds) == 2

        space.trials.delete("failed")
        shows(tab, "#absent", "There is no such Trial")
        assert tab.seen("Runtime.exceptionThrown") == []
        assert [each for each in tab.seen("Log.entryAdded") if each["entry"]["level"] == "error"] == []
        requested = [each["request"]["url"] for each in tab.seen("Network.requestWillBeSent")]
        assert [each for each in requested if not each.startswith((home, "data:"))] == []
    eventually(lambda: not tab.value("document.querySelector('#disconnected').hidden"))


def test_a_trials_screen_has_its_pods_and_its_log(service, space, where, tab, script, go):
    lines = (f"say({SCRIPT!r})", "wait('go')", "say('later')", "wait('never')")
    space.trials.add("t", batch_job(script(*lines)))
    with dashboard(*where) as address:
        tab.open(address.replace("/?", f"/trials/{space.name}/t?"))
        shows(tab, "#log pre", SCRIPT)
        go("go")
        shows(tab, "#log pre", "later")
        shows(tab, "#pods td", "Running")
        shows(tab, "#events td", "SuccessfulCreate")
        assert tab.texts("img") == []


@pytest.mark.expects_403("list *", "watch *")
def test_loading_missing_rights_and_a_lost_cluster_are_said_and_pass(admin, space, proxy, tab, tmp_path):
    token = admin.user_token(space.name, "newcomer")
    kubeconfig = write_kubeconfig(tmp_path / "k", proxy.url, {"token": token})
    answers = threading.Event()
    proxy.fault = lambda seen: Linger(answers.wait)
    with dashboard(f"--kubeconfig={kubeconfig}", "-n", space.name) as address:
        try:
            tab.open(address)
            shows(tab, "#loading", "Loading")
        finally:
            proxy.fault = lambda seen: None
            answers.set()
        shows(tab, "#trouble", "needs list and watch on Experiments and Trials")
        admin.bind(space.name, "newcomer", "trial-watcher-viewer")
        add_experiment(space, "first", {})
        shows(tab, "td", "first")

        proxy.fault = lambda seen: Cut()
        proxy.cut_watches()
        shows(tab, "#trouble", "The connection to the cluster is lost")
        shows(tab, "td", "first")
        proxy.disarm()
        eventually(lambda: tab.texts("#trouble") == [])
    assert proxy.writes() == []


def test_only_a_browser_with_the_token_gets_an_answer(where):
    def ask(path="/", method="GET", **headers):
        return urllib3.request(method, home + path, headers=headers, redirect=False, retries=False)

    with dashboard(*where) as address:
        home, _, query = address.partition("/?")
        assert home.startswith("http://127.0.0.1:")
        for path in ("/", "/?token=", "/?token=wrong", "/?token=%C3%A9", "/assets/page.js"):
            assert ask(path).status == 401
        cookie, *attributes = ask(f"/?{query}").headers["Set-Cookie"].split("; ")
        assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)

        page = ask(Cookie=cookie, Origin=home)
        assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert not [name for name in page.headers if name.lower().startswith("access-control")]
        assert ask(Cookie=cookie, Host="localhost:1").status == 200  # as through an SSH tunnel
        for header in ({"Host": "example.com"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
            assert ask(f"/?{query}", Cookie=cookie, **header).status == 403
        for path in ("/api/v1/secrets", "/apis/kubeflow.org/v1beta1/trials", "/assets/shell.html"):
            assert ask(path, Cookie=cookie).status == 404
        assert ask(method="POST", Cookie=cookie).status == 405
        assert b"<b>x" not in ask("/trials/a/%3Cb%3Ex", Cookie=cookie).data

        port = home.rpartition(":")[2]
        taken = subprocess.run(
            [sys.executable, "-m", "watcher", "ui", "--port", port, *where],
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        assert (taken.returncode, f"cannot listen on port {port}" in taken.stderr) == (1, True)
