"""Suspension by the Trial's spec and by others, with and without Kueue."""

import pytest

from tests.harness.kueue import GROUP_NAME, QUEUE, Kueue, now_holds
from tests.harness.objects import batch_job, pod, until_exists
from tests.harness.proxy import Refuse, long_list
from tests.harness.training import LOSS, history, wait_for_latest
from tests.harness.upstream import installed
from tests.harness.waiting import eventually
from watcher.api.times import seconds_of, stamp


@pytest.fixture
def suspendable(widgets):
    """The config that lets Widgets be suspended."""
    return f"kinds: [{{kind: {widgets.kind}, suspend: spec.suspend}}]"


def test_a_real_job_is_suspended_and_resumed(service, space, tmp_path):
    space.trials.add("t", batch_job(until_exists(tmp_path / "go")), suspend=True)
    space.trials.reach("t", "TrialSuspended")
    assert space.jobs.names() == []

    space.trials.edit("t", suspend=None)
    eventually(space.pods.names)
    space.trials.edit("t", suspend=True)
    found = space.trials.reach("t", "TrialSuspended")
    assert [(each["type"], each["status"]) for each in found["status"]["conditions"]] == [
        ("Created", "True"),
        ("Running", "False"),
        ("Suspended", "True"),
    ]
    eventually(lambda: not space.pods.names())

    service.restart()
    (tmp_path / "go").touch()
    space.trials.edit("t", suspend=False)
    space.trials.reach("t", "TrialSucceeded")


def test_we_resume_only_what_we_suspended(start_service, suspendable, space, widgets):
    start_service(suspendable)
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    theirs = widgets.patch("t", {"spec": {"suspend": True}})
    space.trials.reach("t", "JobSuspended")

    space.trials.edit("t", suspend=True)
    space.trials.reach("t", "TrialSuspended")
    space.trials.edit("t", suspend=False)

    space.trials.reach("t", "JobSuspended")
    assert widgets.get("t") == theirs


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"suspend": {"type": "boolean", "enum": [False]}}, "Unsupported value: true"),
        ({}, "it drops spec.suspend"),
    ],
    ids=["refused", "pruned"],
)
def test_a_suspension_that_fails_is_named_and_a_retained_job_is_then_deleted(
    start_service, suspendable, admin, space, widgets, fields, words
):
    frozen = {"type": "object", "properties": fields}
    path = "/spec/versions/0/schema/openAPIV3Schema/properties"
    admin.crds.patch(widgets.crd_name, [{"op": "add", "path": path, "value": {"spec": frozen}}])
    start_service(suspendable)
    space.trials.add("t", widgets.template(), retainRun=True)
    space.trials.reach("t", "TrialRunning")

    space.trials.edit("t", suspend=True)
    space.trials.reach("t", "TrialRunning", words)

    space.trials.edit("t", stop="Killed")
    space.trials.reach("t", "TrialKilled")
    widgets.wait_gone("t")


def test_a_queued_trial_follows_kueues_crd_as_it_comes_and_goes(
    start_service, suspendable, upstream, admin, space, widgets
):
    start_service(f"{suspendable}\nstallTimeout: 1s")
    space.trials.add("t", {**widgets.template(suspend=True), "metadata": {"labels": QUEUE}})
    space.trials.reach("t", "JobSuspended", "has no Workload")

    with installed(admin, upstream / "crds" / "kueue" / "kueue.x-k8s.io_workloads.yaml"):
        Kueue(space).add_workload("w", [widgets.get("t")])
        space.trials.reach("t", "JobSuspended", "It starts once admitted")

    space.trials.reach("t", "JobSuspended", "has no Workload")


class TestWithKueue:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def workload_crd(upstream, admin):
        with installed(admin, upstream / "crds" / "kueue" / "kueue.x-k8s.io_workloads.yaml"):
            yield

    @pytest.fixture
    def kueue(self, space):
        acting = Kueue(space)
        yield acting
        acting.release_pods()

    @pytest.fixture
    def queued(self, start_service, suspendable, space, widgets):
        """The service, with a Trial whose job Kueue's webhook has suspended."""
        service = start_service(suspendable)
        space.trials.add(
            "t", {**widgets.template(suspend=True), "metadata": {"labels": QUEUE}}, retainRun=True
        )
        space.trials.reach("t", "JobSuspended", "Kueue")
        return service

    def test_admission_and_eviction_are_normal_and_never_undone(self, queued, kueue, space, widgets):
        kueue.add_workload("w", [widgets.get("t")])
        for act, reason in [(kueue.admit, "TrialRunning"), (kueue.evict, "JobSuspended")] * 2:
            act(widgets, "t")
            edited = widgets.get("t")
            space.trials.reach("t", reason)
            queued.restart()
            queued.wait_idle()
            assert widgets.get("t") == edited
        kueue.admit(widgets, "t")
        widgets.finish("t")
        space.trials.reach("t", "TrialSucceeded")

    def test_suspension_goes_through_our_workload_only(self, queued, kueue, space, widgets):
        job = widgets.get("t")
        stranger = widgets.create({**widgets.template(), "metadata": {"name": "stranger"}})
        decoy = kueue.add_workload("a-decoy", [stranger], job_uid=job["metadata"]["uid"])
        space.trials.edit("t", suspend=True)
        space.trials.reach("t", "TrialSuspended")
        kueue.add_workload("w", [job])  # Kueue is late
        eventually(lambda: not kueue.is_active("w"))

        queued.restart()
        space.trials.edit("t", suspend=False)

        space.trials.reach("t", "JobSuspended")
        assert kueue.is_active("w")
        assert (widgets.get("t"), kueue.workloads.get("a-decoy")) == (job, decoy)

    def test_a_workload_that_another_deactivated_stays_so(self, queued, kueue, space, widgets):
        kueue.add_workload("w", [widgets.get("t")])
        kueue.workloads.patch("w", {"spec": {"active": False}})

        space.trials.edit("t", suspend=True)
        space.trials.reach("t", "TrialSuspended")
        space.trials.edit("t", suspend=False)

        space.trials.reach("t", "JobSuspended")
        assert not kueue.is_active("w")

    def test_stopping_a_retained_job_deactivates_its_workload(self, queued, kueue, space, widgets):
        kueue.add_workload("w", [widgets.get("t")])
        kueue.admit(widgets, "t")

        space.trials.edit("t", stop="EarlyStopped")

        space.trials.reach("t", "TrialEarlyStopped")
        eventually(lambda: not kueue.is_active("w"))
        assert widgets.get("t")["spec"]["suspend"] is False

    def test_kueues_reasons_reach_the_trial(self, queued, kueue, space, widgets):
        kueue.add_workload("w", [widgets.get("t")])
        kueue.set_conditions("w", now_holds("QuotaReserved", "Pending", "2 more GPUs needed", "False"))
        space.trials.reach("t", "JobSuspended", "2 more GPUs needed")

        kueue.set_conditions("w", now_holds("Evicted", "DeactivatedDueToAdmissionCheck", "a check failed"))
        kueue.workloads.patch("w", {"spec": {"active": False}})

        found = space.trials.reach("t", "JobSuspended", "(DeactivatedDueToAdmissionCheck): a check failed")
        assert found["status"]["obstacle"]["reason"] == "Deactivated"

    def test_a_workload_that_may_not_be_watched_is_not_quoted_for_ever(
        self, start_service, suspendable, proxy, kueue, space, widgets
    ):
        start_service(f"{suspendable}\nstallTimeout: 1s", through=proxy)
        space.trials.add("t", {**widgets.template(suspend=True), "metadata": {"labels": QUEUE}})
        kueue.add_workload("w", [widgets.wait("t")])
        kueue.workloads.patch("w", {"spec": {"active": False}})
        space.trials.reach("t", "JobSuspended", "is deactivated")

        refusal = Refuse(403, 'User "x" cannot watch resource "workloads"')
        proxy.fault = lambda seen: refusal if seen.resource == "workloads" and seen.is_watch else None
        proxy.cut_watches()
        kueue.workloads.patch("w", {"spec": {"active": True}})

        space.trials.reach("t", "JobSuspended", "It starts once admitted")

    @pytest.mark.parametrize("more", [{}, {"podGroup": {"size": 1}}], ids=["pod", "group"])
    def test_a_pod_that_saves_a_checkpoint_when_evicted_carries_on(self, service, kueue, space, script, more):
        text = script(
            "import signal",
            "signal.signal(signal.SIGTERM, lambda *_: (say('loss=2'), sys.exit(0)))",
            "if is_first(): say('loss=3'); wait('never')",
            "say('loss=1')",
        )
        space.trials.add("t", pod(text) | {"metadata": {"labels": QUEUE}}, objective=LOSS, **more)
        wait_for_latest(space, "3")

        kueue.evict_pod(*space.pods.names())

        found = space.trials.reach("t", "TrialSucceeded")
        assert history(found) == [3, 2, 1] and "missed" not in found["status"]["conditions"][-1]["message"]
        assert [each["reason"] for each in found["status"]["attempts"]] == [
            "EvictedByKueue",
            "TrialSucceeded",
        ]

    def start_group(self, kueue, space, annotations=None, **spec):
        gated = pod(schedulerName="by-hand", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
        metadata = {"labels": QUEUE, "annotations": annotations or {}}
        space.trials.add("t", {**gated, "metadata": metadata}, podGroup={"size": 2}, **spec)
        space.trials.reach("t", "JobSuspended")
        names = space.pods.names()
        group = kueue.take_pods(names)
        for name in names:
            kueue.admit_pod(name)
        space.trials.reach("t", "TrialRunning")
        return group, names

    @pytest.mark.parametrize("is_group", [False, True])
    def test_pods_that_are_evicted_during_an_outage_are_charged_until_then(
        self, service, kueue, space, is_group
    ):
        waiting = pod(schedulerName="by-hand") | {"metadata": {"labels": QUEUE}}
        space.trials.add("t", waiting, **({"podGroup": {"size": 2}} if is_group else {}))
        began = seconds_of(space.trials.reach("t", "TrialRunning")["status"]["activeSince"], 0)
        eventually(lambda: space.trials.get("t")["status"]["internal"].get("hasQueuedPods"))
        service.kill()
        status = space.trials.get("t")["status"]
        space.pods.delete(gracePeriodSeconds=0)
        name = status["job"]["name"] if is_group else "pod-t-1a2b3"
        about = {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "name": name,
            "namespace": space.name,
        }
        event = {"metadata": {"name": "e"}, "involvedObject": about, "reason": "Preempted", "type": "Normal"}
        space.events.create(event | {"lastTimestamp": stamp(began - 900)})
        space.trials.set_status("t", {"activeSince": stamp(began - 1000)})  # as after a long outage
        space.trials.edit("t", activeDeadlineSeconds=500)
        service.start()

        eventually(lambda: len(space.trials.get("t")["status"]["attempts"]) == 2)
        assert space.trials.get("t")["status"]["activeSeconds"] == pytest.approx(100, abs=20)

    def test_an_evicted_member_costs_no_replacement(self, service, kueue, space):
        group, names = self.start_group(kueue, space)
        assert space.pods.get(names[0])["metadata"]["annotations"] == {
            "kueue.x-k8s.io/pod-group-total-count": "2"
        }

        space.trials.edit("t", suspend=True)
        eventually(lambda: not kueue.is_active(group))
        for name in names:
            kueue.evict_pod(name)
        service.wait_idle()
        assert space.pods.names() == names
        space.trials.edit("t", suspend=False)

        eventually(lambda: len(space.pods.names(f"{GROUP_NAME}={group}")) == 4)
        assert kueue.is_active(group)
        for name in set(space.pods.names()) - set(names):
            space.pods.set_status(name, {"phase": "Succeeded"})
        status = space.trials.reach("t", "TrialSucceeded")["status"]
        assert status["podGroup"] == {"size": 2, "succeededIndexes": [0, 1]}

    def test_a_failed_group_gives_up_its_workload_and_retries_under_a_new_name(self, service, kueue, space):
        group, names = self.start_group(kueue, space, retryLimit=1)

        space.pods.set_status(names[0], {"phase": "Failed"})

        kueue.workloads.wait_gone(group)
        space.trials.reach("t", "RetryPending", "still terminating")
        assert space.pods.names() == names
        kueue.release_pods()
        second = space.trials.reach("t", "JobSuspended")["status"]["job"]["name"]
        assert second != group
        assert len(space.pods.names(f"{GROUP_NAME}={second}")) == 2

    def test_a_group_that_is_not_retriable_gets_no_replacement(self, service, kueue, space):
        group, names = self.start_group(kueue, space, {"kueue.x-k8s.io/retriable-in-group": "false"})

        kueue.evict_pod(names[0])

        space.trials.reach("t", "TrialFailed", "retriable-in-group")
        kueue.workloads.wait_gone(group)

    @pytest.mark.parametrize("while_down", [False, True])
    def test_a_deleted_trials_group_gives_up_its_workload(self, service, kueue, space, while_down):
        group, names = self.start_group(kueue, space)
        if while_down:
            service.kill()

        space.trials.delete("t")
        eventually(lambda: all("deletionTimestamp" in space.pods.get(name)["metadata"] for name in names))
        if while_down:
            assert kueue.workloads.get(group)
            service.start()

        kueue.workloads.wait_gone(group)

    def test_a_trial_that_is_not_yet_listed_does_not_count_as_deleted(
        self, service, start_service, proxy, kueue, space
    ):
        group, names = self.start_group(kueue, space)
        service.kill()
        space.pods.delete(names[0])
        for name in "ab":
            space.trials.add(name, pod(), suspend=True)

        with long_list(proxy) as prelude:
            start_service(through=proxy, prelude=prelude, ready=False)
            space.trials.reach("b", "TrialSuspended")  # which takes a list of the pods
            space.trials.add("c", pod(), suspend=True)
            space.trials.reach("c", "TrialSuspended")
            assert not [seen for seen in proxy.requests if seen.resource == "workloads"]
            assert kueue.workloads.get(group)
