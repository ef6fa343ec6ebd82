"""One namespace goes on whatever another does. How soon is measured by `make bench-tenants`."""

from functools import partial

import psutil
import pytest

from benchmarks import hindrances, worst
from tests.harness.admin import Admin, HttpError
from tests.harness.fixtures import deploy
from tests.harness.objects import Space, batch_job, message, pod
from tests.harness.service import Service, write_kubeconfig
from tests.harness.training import LOSS, metric
from tests.harness.waiting import eventually
from tests.integration.test_experiments import idle, reach
from tests.unit.experiments.builders import algorithm, integer
from watcher.local.cluster import LocalCluster


def shell_pod(script):
    manifest = pod()
    manifest["spec"]["containers"][0]["command"] = ["sh", "-c", script]
    return manifest


def test_a_webhook_that_hangs_holds_up_only_its_namespace(service, admin, space, new_space):
    noisy = new_space()
    hooks = admin.collection("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")

    def hangs():
        try:
            job = batch_job() | {"metadata": {"name": "probe"}}
            admin.request("POST", noisy.jobs.path, job, dryRun="All", timeout="1s")
        except HttpError:
            return True

    with hindrances.silent_port() as port:
        hook = hooks.create(hindrances.webhook(noisy.name, port))
        eventually(hangs)
        for number in range(40):
            noisy.trials.add(f"t{number}", batch_job())
        eventually(lambda: service.metric("workqueue_depth", name="trials") >= 20)

        space.trials.add("t", batch_job())
        space.jobs.wait("t")
        assert not any("status" in trial for trial in noisy.trials.list())  # no request of theirs has ended
        hooks.delete(hook["metadata"]["name"])


def test_searches_that_hang_leave_samplers_for_others_and_say_that_they_wait(
    start_service, space, new_space, widgets
):
    service = start_service(prelude="from watcher.experiments import creator; creator._LONG_WAIT_SECONDS = 1")
    noisy = new_space()
    for number in range(6):
        noisy.experiments.create(hindrances.costly_search(f"costly-{number}"))

    def freeze_samplers():
        samplers = psutil.Process(service.process.pid).children()
        for sampler in samplers[:2]:
            sampler.suspend()
        return samplers[:2] if len(samplers) >= 2 else None

    frozen = eventually(freeze_samplers)
    try:
        reach(noisy, "WaitingForSampler", "cheaper algorithm", name="costly-5")
        for number, name in enumerate(["random", "grid", "sobol", "tpe"], start=1):
            search = idle(widgets, [integer("x", 1, 9)], algorithm=algorithm(name), maxTrialCount=1)
            space.experiments.create(search | {"metadata": {"name": name}})
            eventually(lambda: len(space.trials.names()) == number)  # noqa: B023
        assert not service.logged("search failed; will retry")  # so none has waited for a time limit
    finally:
        for sampler in frozen:
            sampler.kill()


def test_endless_bars_hold_up_no_other_log(service, space, new_space):
    noisy = new_space()
    for number in range(4):
        noisy.trials.add(f"bar-{number}", shell_pod(hindrances.ENDLESS_BAR), objective=LOSS)
    eventually(lambda: all(metric(trial) for trial in noisy.trials.list()))

    space.trials.add("t", shell_pod("echo loss=0.5"), objective=LOSS)
    assert metric(space.trials.reach("t", "TrialSucceeded")) == ("0.5",) * 3


def test_logs_beyond_the_limit_on_open_files_wait_and_say_so(start_service, space, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 64))"
    service = start_service(arguments=["--max-in-flight=4"], prelude=limit)
    assert psutil.Process(service.process.pid).rlimit(psutil.RLIMIT_NOFILE) == (64, 64)
    script = f"echo loss=1; until [ -e {tmp_path}/end ]; do sleep 0.5; done"
    for number in range(50):
        space.trials.add(f"t{number}", shell_pod(script), objective=LOSS)

    def waiting():
        return [trial for trial in space.trials.list() if "can keep only 32 logs open" in message(trial)]

    eventually(lambda: len(waiting()) == 26)
    (tmp_path / "end").touch()
    for number in range(50):
        assert metric(space.trials.reach(f"t{number}", "TrialSucceeded")) == ("1",) * 3


@pytest.mark.expects_403("patch pods")
def test_a_large_pod_group_that_may_not_be_made_is_refused_after_one_batch(start_service, proxy, space):
    space.of("v1", "resourcequotas").create({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
    eventually(lambda: space.of("v1", "resourcequotas").get("none")["status"].get("used"))
    start_service(through=proxy)
    space.trials.create(*worst.pod_group(1))

    space.trials.reach("trial-0", "JobNotCreated", "exceeded quota")
    assert len({seen.path for seen in proxy.writes() if seen.resource == "pods"}) == 1


def test_a_list_that_is_too_large_for_one_page_arrives_whole(start_service, space, widgets):
    for number in range(12):
        space.trials.add(f"t{number}", widgets.template(text="#" * 100_000), stop="Killed")
    service = start_service(prelude="from watcher.kube import watch; watch._PAGE_BYTES = 300_000")
    eventually(lambda: service.metric("trial_watcher_trials", state="Killed") == 12)


def test_an_api_server_that_refuses_events_and_rejects_requests(tmp_path):
    flags = [
        *hindrances.event_rate_limit(tmp_path),
        "--max-requests-inflight=10",
        "--max-mutating-requests-inflight=10",
    ]
    with LocalCluster(tmp_path / "cluster", node=False, apiserver_args=flags) as cluster:
        cluster.install_crds()
        admin = Admin(cluster)
        deploy(admin)
        space = Space(admin, "default")
        kubeconfig = write_kubeconfig(
            tmp_path / "kubeconfig", cluster.server, {"token": admin.service_token()}, cluster.ca_file
        )
        (tmp_path / "config").write_text("{}")
        service = Service(tmp_path, kubeconfig, tmp_path / "config").start()
        try:
            for number in range(20):  # one at a time, so that only the Events can be refused
                space.trials.add(f"stopped-{number}", batch_job(), stop="Killed")
                space.trials.reach(f"stopped-{number}", "TrialKilled")
            eventually(lambda: service.metric("trial_watcher_events_dropped_total"))
            assert service.metric("trial_watcher_requests_in_flight_limit") == 32

            service.stop()
            for manifest in hindrances.rejecting_level(("trial-watcher", "trial-watcher")):
                admin.collection(manifest["apiVersion"], f"{manifest['kind'].lower()}s").create(manifest)
            for number in range(60):
                space.trials.add(f"t{number}", batch_job())
            service.start()
            eventually(lambda: service.metric("trial_watcher_requests_in_flight_limit") < 8)
            eventually(lambda: service.metric("trial_watcher_trials", state="Running") == 60)
            # The first lists may meet the refusals, and then the writes go slowly enough to meet none.
            refusals = partial(service.metric, "rest_client_requests_total", code="429")
            assert refusals(method="GET") + refusals(method="PATCH")
        finally:
            service.kill()
