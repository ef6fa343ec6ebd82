"""`trial-watcher ui` on a real cluster, in headless Chromium. The tests write the statuses themselves."""

import json
import subprocess
import sys
import threading

import pytest
import urllib3

from tests.harness.browser import chromium, dashboard, shows
from tests.harness.objects import batch_job, trial
from tests.harness.proxy import Cut, Linger
from tests.harness.service import ROOT, write_kubeconfig
from tests.harness.studies import MARKUP, METRIC, SCRIPT, START, assignments, diverged, stored_status
from tests.harness.training import owned_by
from tests.harness.waiting import eventually
from watcher.api.labels import KATIB_EXPERIMENT
from watcher.api.results import CutOff
from watcher.experiments.editor import stop_patch
from watcher.search.schedulers import Stop

OBJECTIVE = {"type": "minimize", "objectiveMetricName": METRIC}
STOPPED = "The rule auto stopped it at step 2: its best x by then, 8, was worse than 3, the cut-off"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def add_experiment(space, name, statuses, objective=OBJECTIVE):
    spec = {"objective": objective, "trialTemplate": {"trialSpec": batch_job()}}
    manifest = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": name}}
    space.experiments.create(manifest | {"spec": spec})
    space.experiments.set_status(name, {"conditions": [{"type": "Running", "status": "True"}]})
    add_trials(space, name, statuses)


def add_trials(space, name, statuses):
    experiment = space.experiments.get(name)
    metadata = owned_by(experiment) | {"labels": {KATIB_EXPERIMENT: name}}
    for number, (key, status) in enumerate(statuses.items()):
        parameters = assignments({MARKUP: SCRIPT, "size": 10 ** (number % 9), "id": key})
        added = trial(
            key, batch_job(), objective=experiment["spec"]["objective"], parameterAssignments=parameters
        )
        space.trials.create(added | {"metadata": {"name": key, **metadata}})
        if status["conditions"][-1].get("message") == STOPPED:
            space.trials.patch(key, stop_patch(Stop(key, STOPPED, cut_off=CutOff(2, 3))))
        space.trials.set_status(key, status)


def page_of(address, path):
    return address.replace("/?", f"/{path}?")


def top_of(tab, selector):
    return tab.value(f"Math.round(document.querySelector('{selector}').getBoundingClientRect().top)")


def is_disconnected(tab):
    return not tab.value("document.querySelector('#disconnected').hidden")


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
        tab.click("nav a")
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
            tab.open(page_of(address, path.format(space.name)))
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


def test_a_trials_screen_has_its_pods_and_a_log_that_waits_for_its_reader(
    service, space, where, tab, script, go
):
    lines = (
        "for n in range(90): say(n)",
        f"say({SCRIPT!r})",
        "wait('go')",
        "for n in range(50): say('later')",
        "wait('never')",
    )
    space.trials.add("t", batch_job(script(*lines)))
    with dashboard(*where) as address:
        tab.open(address.replace("/?", f"/trials/{space.name}/t?"))
        shows(tab, "#log pre", SCRIPT)
        log = "document.querySelector('#log .scroll')"
        tab.value(f"{log}.scrollTop = -500")
        go("go")
        eventually(lambda: tab.value("newestHtml.includes('later')"))
        assert tab.value(f"{log}.scrollTop") == -500 and "later" not in tab.texts("#log pre")[0]
        tab.value(f"{log}.scrollTop = 0")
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


def test_the_readers_place_outlasts_news_and_a_visit_to_a_trial(space, where, tab):
    def place():
        box = "document.querySelector('#trials .scroll').scrollTop"
        return top_of(tab, "#trials"), tab.value(box)

    add_experiment(
        space, "e", {f"t-{n}": stored_status({METRIC: [9, n]}, start=START + n) for n in range(30)}
    )
    with dashboard(*where) as address:
        tab.look_like(1280, 900)
        tab.open(page_of(address, f"experiments/{space.name}/e"))
        shows(tab, "#trials td", "t-29")
        tab.value("document.querySelector('#timeline').scrollIntoView()")
        eventually(lambda: tab.texts("#timeline .point"))
        tab.drag("#timeline .nsewdrag")
        zoom = "['xaxis', 'yaxis'].map(axis => document.querySelector('#timeline .plot').layout[axis].range)"
        zoomed = eventually(
            lambda: (found := tab.value(zoom)) and abs(found[1][0] - found[1][1]) < 20 and found
        )
        tab.value("document.querySelector('#trials .scroll').scrollTop = 200")
        before = place()

        add_trials(space, "e", {"failed": stored_status({}, "Failed"), "new": stored_status({}, "Running")})
        shows(tab, "#failures", "1 failed")
        eventually(lambda: len(tab.texts("#timeline .point")) == 32)
        assert (place(), tab.value(zoom)) == (before, zoomed) and before[1] == 200
        for name in ("failed", "new"):
            space.trials.delete(name)
        eventually(lambda: not tab.texts("#failures, #running"))
        assert place() == before

        tab.click("#trial-t-9 a")
        shows(tab, "h1", "t-9")
        assert tab.value("[scrollY, document.title]") == [0, "t-9 · trial-watcher"]
        tab.value("history.back()")
        shows(tab, "#trials td", "t-29")
        assert place() == before
        tab.reload()
        shows(tab, "#trials td", "t-29")
        assert place() == before
        tab.look_like()


def test_no_trial_is_hidden_and_every_objective_is_named(space, where, tab):
    def scored(*values, speed=5, size=1):
        return stored_status({METRIC: list(values), "speed": [speed], "size": [size]})

    objective = OBJECTIVE | {
        "additionalObjectives": [{"type": "maximize", "metricName": "speed"}],
        "constraints": [{"metricName": "size", "max": 2}],
    }
    paused = {"conditions": [{"type": "Suspended", "status": "True", "reason": "TrialSuspended"}]}
    statuses = {f"failed-{n}": stored_status({}, "Failed") for n in range(7)}
    add_experiment(space, "e", statuses | {"good": scored(3), "paused": paused}, objective)
    counts = {"trialsPending": 1, "trialsFailed": 7, "trialsSucceeded": 3, "trialsEarlyStopped": 1}
    with dashboard(*where) as address:
        tab.open(page_of(address, f"experiments/{space.name}/e"))
        shows(tab, "#heading p", f"minimize {METRIC}, maximize speed, with size ≤ 2")
        add_trials(
            space, "e", {"large": scored(1, size=9), "nan": diverged(stored_status({}, "EarlyStopped"))}
        )
        space.experiments.set_status("e", counts)
        shows(tab, "#tiles p", "1 Suspended")
        assert "Pending" not in tab.texts("#tiles")[0]
        shows(tab, "#best p", "Trials not shown: 1 deleted.")
        marks = {"Failed", "Diverged", "Breaks a constraint", "Best"}
        eventually(lambda: marks <= set(tab.texts("#best .legendtext")))
        shows(tab, "#trial-large", "breaks a constraint")

        assert tab.texts("#failures a")[-1] == "and 2 more"
        tab.click("#failures a[href^='?']")
        eventually(lambda: sorted(tab.texts("#trials td a")) == sorted(statuses))
        tab.click("#state-Suspended")
        eventually(lambda: tab.texts("#trials td a") == ["paused"])
        space.trials.set_status("paused", stored_status({}, "Running"))
        shows(tab, "#no-rows", "No Trial matches this filter")

        both = f"&experiment={space.name}/gone&experiment={space.name}/e"
        tab.open(page_of(address, "compare") + both)
        shows(tab, "#missing", f"{space.name}/gone")
        shows(tab, "#compared td", "maximize speed")
        shows(tab, "#by-compute .ytitle", f"{METRIC} (minimize)")


def test_the_first_rows_do_not_wait_for_all_trials(admin, space, proxy, tab, tmp_path):
    add_experiment(space, "e", {"first": stored_status({METRIC: [1]})})
    kubeconfig = write_kubeconfig(tmp_path / "k", proxy.url, {"token": admin.viewer_token(space.name)})
    answers = threading.Event()
    proxy.fault = lambda seen: Linger(answers.wait) if seen.query.get("resourceVersion") == "0" else None
    with dashboard(f"--kubeconfig={kubeconfig}", "-n", space.name) as address:
        try:
            tab.open(page_of(address, f"experiments/{space.name}/e"))
            shows(tab, "#trials td", "first")
            assert "only the first few" in tab.texts("#loading")[0]
        finally:
            answers.set()
        eventually(lambda: tab.texts("#best .point") and not tab.texts("#loading"))


def test_a_link_on_another_site_works_and_an_old_tab_outlasts_a_restart(space, where, tab):
    add_experiment(space, "first", {})
    with dashboard(*where) as address:
        tab.open(f"data:text/html,<a href='{address}'>a link</a>")
        tab.click("a")
        shows(tab, "td", "first")
        assert tab.call("Network.getAllCookies")["cookies"] == []
    eventually(lambda: is_disconnected(tab))

    add_experiment(space, "second", {})
    tab.events.clear()
    with dashboard(*where) as again:
        assert again != address and again.partition("?")[0] == address.partition("?")[0]
        eventually(
            lambda: (
                tab.value("1")
                and 401 in (each["response"]["status"] for each in tab.seen("Network.responseReceived"))
            )
        )
        opened = tab.call("Target.createTarget", url=again, background=True)
        shows(tab, "td", "second")
        assert not is_disconnected(tab)
        tab.call("Target.closeTarget", **opened)

        tab.value("localStorage.clear()")
        tab.reload()
        shows(tab, "#refused:not([hidden])", "Open the address")
        assert tab.texts("td") == []


def test_only_a_request_with_the_token_gets_an_answer(where):
    def ask(path="/", method="GET", **headers):
        return urllib3.request(method, home + path, headers=headers, redirect=False, retries=False)

    with dashboard(*where) as address:
        home, _, query = address.partition("/?")
        assert home.startswith("http://127.0.0.1:")
        paths = ("/", "/?token=", "/?token=wrong", "/?token=%C3%A9", "/assets/page.js", "/trials/a/b", "/x")
        refusals = [ask(path, Accept=kind) for path in paths for kind in ("text/html", "text/event-stream")]
        assert {each.status for each in refusals} == {401}
        [body] = {each.data.decode() for each in refusals}
        assert query.removeprefix("token=") not in body and where[1].partition("=")[2] not in body

        page = ask(f"/?{query}", Origin=home)
        assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert not [
            name for name in page.headers if name.lower().startswith(("access-control", "set-cookie"))
        ]
        assert ask(f"/?{query}", Host="localhost:1").status == 200  # as through an SSH tunnel
        for header in ({"Host": "example.com"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
            assert ask(f"/?{query}", **header).status == 403
        for path in ("/api/v1/secrets", "/apis/kubeflow.org/v1beta1/trials", "/assets/shell.html"):
            assert ask(f"{path}?{query}").status == 404
        assert ask(f"/?{query}", method="POST").status == 405

        port = home.rpartition(":")[2]
        taken = subprocess.run(
            [sys.executable, "-m", "watcher", "ui", "--port", port, *where],
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        assert (taken.returncode, f"cannot listen on port {port}" in taken.stderr) == (1, True)
