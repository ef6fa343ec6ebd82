"""The relay on a real kubelet: volumes, users, Pod Security, and the order in which containers stop."""

from tests.harness.katib import LOSS, WRITE_EVENTS, collector, observed
from tests.harness.objects import batch_job

PRIVATE = "import os; os.umask(0o077)\n"
TEXT = "open('/var/log/katib/metrics.log', 'w').write('loss=0.5\\nloss=0.75')"
JSON = """open('/out/m.json', 'w').write('{"loss": 0.5}\\n{broken\\n{"loss": 0.75}')"""
EVENTS = f"folder, values = '/logs/test', [('loss', 0.5), ('loss', 0.75)]{WRITE_EVENTS}"
EXPECTED = {"loss": ("0.5", "0.75", "0.75")}


def restricted(script, **container):
    job = batch_job(script)
    (main,) = job["spec"]["template"]["spec"]["containers"]
    main["securityContext"] = {
        "runAsUser": 1234,
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    main["command"].remove("-S")
    main |= container
    return job


def test_the_last_value_of_a_private_file_arrives_in_a_restricted_namespace(admin, space, deployment):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.namespaces.patch(space.name, {"metadata": {"labels": level}})
    has_tensorboard = deployment.pods.get(deployment.leader())["spec"]["containers"][0]["image"]
    cases = {
        "text": (restricted(PRIVATE + TEXT), collector("File")),
        "json": (restricted(PRIVATE + JSON), collector("File", "/out/m.json", format="JSON")),
        "events": (
            restricted(PRIVATE + EVENTS, image=has_tensorboard),
            collector("TensorFlowEvent", "/logs"),
        ),
    }
    for name, (job, spec) in cases.items():
        space.trials.add(name, job, objective=LOSS, metricsCollector=spec, retainRun=True)

    for name in cases:
        assert observed(space.trials.reach(name, "TrialSucceeded")) == EXPECTED
    relays = [pod["status"]["initContainerStatuses"][0] for pod in space.pods.list()]
    assert [(each["restartCount"], each["state"]["terminated"]["exitCode"]) for each in relays] == [
        (0, 0)
    ] * 3


def test_the_file_of_an_images_own_user_is_read_or_the_trial_says_why_not(space):
    for name, script in (("usual", TEXT), ("private", PRIVATE + TEXT)):
        space.trials.add(name, batch_job(script), objective=LOSS, metricsCollector=collector("File"))

    assert observed(space.trials.reach("usual", "TrialSucceeded")) == EXPECTED
    space.trials.reach("private", "MetricsUnavailable", "state the container's runAsUser")
