"""Faults that last: each strikes a scenario that is under way."""

import itertools
import random

import pytest

from tests.faults.scenarios import X
from tests.harness.objects import batch_job, message, pod
from tests.harness.proxy import Hang, Refuse
from tests.harness.waiting import eventually, patience
from tests.unit.experiments.builders import manifest


def after_first_write(chore):
    return lambda run, seen: run.later(lambda: chore(run))


@pytest.mark.parametrize("scenario", ["retry", "experiment"])
def test_a_storm_of_429_and_500(new_run, scenario):
    chance, left = random.Random(1), itertools.count(25, -1)
    answers = [Refuse(429), Refuse(429, headers={"Retry-After": "1"}), Refuse(500), Refuse(503), *[None] * 5]

    def storm(run, seen):
        run.meddle = lambda seen: chance.choice(answers) if next(left) > 0 else None
        run.later(run.proxy.cut_watches)

    run = new_run(scenario)
    run.play(storm)
    assert len([seen for seen in run.proxy.requests if seen.code == 0]) >= 5


# Even once it is ready, a new API server can refuse an owner reference until it has discovered that kind.
@pytest.mark.expects_403("patch pods", "create trials")
def test_an_api_server_restart(whole_suite, new_run, cluster, audit_log):
    def restart(run):
        with audit_log.excusing():  # until it has read the roles, it refuses every request
            cluster.restart_apiserver()

    run = new_run("experiment")
    run.play(after_first_write(restart), at=4)
    assert len(run.service.logged("starting")) == 1
    assert any(seen.code == 0 for seen in run.proxy.requests)


def test_black_holed_connections(whole_suite, new_run):
    """The write that is under way and every open watch fall silent for good; new connections work."""

    def black_hole(run, seen):
        run.later(run.proxy.silence_watches)
        return Hang()

    run = new_run("trial")
    with patience(200):
        run.play(black_hole, at=1)
    assert len(run.service.logged("starting")) == 1


def test_an_expired_token(whole_suite, new_run, admin, tmp_path):
    secrets = admin.collection("v1", "secrets", "trial-watcher")
    secret = secrets.create({"metadata": {"generateName": "lifetime-"}})["metadata"]["name"]
    token = tmp_path / "token"
    token.write_text(
        admin.service_token(boundObjectRef={"apiVersion": "v1", "kind": "Secret", "name": secret})
    )
    run = new_run("suspension", user={"tokenFile": str(token)})
    secrets.delete(secret)

    def is_refused():
        run.proxy.cut_watches()
        return any(seen.code == 401 for seen in run.proxy.requests)

    eventually(is_refused)
    run.later(lambda: token.write_text(admin.service_token()))
    run.play()


@pytest.mark.expects_403("* widgets")
def test_rbac_revoked_and_restored(new_run, new_widgets, admin):
    group = new_widgets(grant=False).group
    role = admin.grant(group, "widgets")
    run = new_run("trial", group)
    finish = run.widgets.finish

    def finish_unseen(name):
        admin.cluster_roles.delete(role)
        eventually(lambda: not admin.service_may("watch", group, "widgets"))
        run.proxy.cut_watches()
        run.space.trials.reach("t", "Forbidden")
        finish(name)
        admin.grant(group, "widgets")

    run.widgets.finish = finish_unseen
    run.play()


def test_a_crd_that_flaps(new_run, new_widgets, admin):
    widgets = new_widgets()
    run = new_run("trial", widgets.group)
    finish = run.widgets.finish

    def serve(served):
        admin.crds.patch(
            widgets.crd_name, [{"op": "replace", "path": "/spec/versions/0/served", "value": served}]
        )

    def flap_and_finish(name):
        for served in [False, True] * 5 + [False]:
            serve(served)
        run.space.trials.reach("t", "VersionNotServed")
        serve(True)
        run.space.trials.reach("t", "TrialRunning")
        finish(name)

    run.widgets.finish = flap_and_finish
    run.play()


@pytest.mark.expects_403("create pods", "patch pods")
def test_a_quota_that_refuses_jobs(new_run):
    run = new_run("experiment")
    quotas = run.space.of("v1", "resourcequotas")
    # It covers only pods with a deadline, which spares the scenario's decoy.
    quotas.create({"metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}, "scopes": ["Terminating"]}})
    eventually(lambda: quotas.get("q")["status"].get("used"))

    def lift_when_named(run):
        eventually(lambda: "exceeded quota" in message(run.space.experiments.get("tune")))
        quotas.delete("q")

    run.play(after_first_write(lift_when_named))


@pytest.mark.expects_403("create *", "patch pods", "patch jobs")
def test_a_namespace_being_deleted(start_service, proxy, admin, new_space):
    doomed, spared = new_space(), new_space()
    service = start_service(through=proxy)
    doomed.trials.add("running", batch_job("import time; time.sleep(600)"), retryLimit=5)
    doomed.trials.add(
        "group", pod("import time; time.sleep(600)"), podGroup={"size": 2, "maxReplacements": 9}
    )
    doomed.experiments.create(manifest(template={"trialSpec": batch_job(f"print('loss={X}')")}))
    for name in ("running", "group"):
        doomed.trials.reach(name, "TrialRunning")

    admin.namespaces.delete(doomed.name)
    spared.trials.add("t", batch_job())

    spared.trials.reach("t", "TrialSucceeded")
    admin.namespaces.wait_gone(doomed.name)
    eventually(lambda: service.metric("katib_trials_current", namespace=doomed.name) == 0)
    service.wait_idle()
    mark = len(proxy.requests)
    service.reconfigure("idleTimeout: 1m")
    service.wait_idle()
    assert proxy.writes(mark) == []
