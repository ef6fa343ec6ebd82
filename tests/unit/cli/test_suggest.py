"""`kinds --suggest` on files, which needs no cluster. `-s` shows its score on the real CRDs."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.cli import data, run
from tests.harness.objects import batch_job, crd, pod_spec
from tests.harness.operators import CUSTOM, TIME, conditions
from tests.harness.traces import events
from tests.harness.upstream import first_document
from tests.harness.world import Case
from watcher.api.meta import KindRef
from watcher.api.template import _WELL_KNOWN
from watcher.client.kinds import suggest
from watcher.config.loading import config_from, parse_config
from watcher.config.settings import as_tuple
from watcher.kinds.profiles import profile_of
from watcher.trials.outcome import Judge

WIDGET = KindRef("example.com", "v1", "Widget")
TEXT, FLAG, NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}


def having(**properties):
    return {"type": "object", "properties": properties}


POD_SPEC = having(containers={"type": "array", "items": having(image=TEXT, env={"type": "array"})})
POD = having(metadata=having(labels={"type": "object"}), spec=POD_SPEC)


def definition(**parts):
    found = crd("example.com")
    if parts:
        found["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": having(**parts)}
    return found


def widget(status=None, **spec):
    metadata = {"name": "w", "uid": "u"}
    return {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


def as_list(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def entry_for(*objects, kind="widget"):
    """Also checks that the text for people is a valid config with the same entry, and then the role."""
    arguments = ("kinds", "--suggest", kind, "--from", "-")
    result, text = (call(*arguments, stdin=as_list(*objects)) for call in (data, run))
    config, role = text.stdout.split("\n---\n")
    assert parse_config(config.encode()) == config_from({"kinds": [result["entry"]]})
    assert yaml.safe_load(role) == result["role"]
    return {key: value for key, value in result["entry"].items() if key != "kind"}


def test_the_schema_alone_can_give_a_whole_entry():
    workers = {"type": "object", "additionalProperties": having(template=POD)}
    stage = {"type": "string", "enum": ["Queued", "Done", "Broken"]}
    spec = having(paused=FLAG, ttlSecondsAfterFinished=NUMBER, workers=workers)

    assert entry_for(definition(spec=spec, status=having(stage=stage, message=TEXT))) == {
        "success": {"field": "status.stage", "in": ["Done"]},
        "failure": {"field": "status.stage", "in": ["Broken"]},
        "message": "status.message",
        "suspend": "spec.paused",
        "ttl": "spec.ttlSecondsAfterFinished",
        "podTemplates": "spec.workers.*.template",
    }


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (having(suspend=TEXT, ttlSeconds=NUMBER), {}),
        (having(suspend=FLAG, paused=FLAG), {}),
        (having(monitor=having(paused=FLAG)), {}),
        (having(ttlSecondsAfterFinished=NUMBER, shutdownCluster=FLAG), {}),
        (
            having(job=having(ttlSecondsAfterFinished=NUMBER, template=POD)),
            {"podTemplates": "spec.job.template"},
        ),
        (
            having(pod=having(metadata={"type": "object"}, spec=POD_SPEC)),
            {"env": "spec.pod.spec.containers.*.env"},
        ),
        (
            having(suspend=FLAG, **POD_SPEC["properties"]),
            {"suspend": "spec.suspend", "env": "spec.containers.*.env"},
        ),
    ],
)
def test_a_doubtful_path_stays_a_comment(spec, expected):
    assert entry_for(definition(spec=spec)) == expected


def test_of_two_state_fields_one_tells_of_success_and_both_of_failure():
    def state(*words):
        return TEXT | {"enum": list(words)}

    status = having(
        rolloutState=state("NEW", "FAILED"), run=having(state=state("RUNNING", "FINISHED", "FAILED"))
    )
    assert entry_for(definition(status=status)) == {
        "success": {"field": "status.run.state", "in": ["FINISHED"]},
        "failure": [{"field": f"status.{name}", "in": ["FAILED"]} for name in ("run.state", "rolloutState")],
    }


def test_a_service_is_said_never_to_end():
    service = definition(status=having(readyReplicas=NUMBER, updatedReplicas=NUMBER))
    printed = run("kinds", "--suggest", "widget", "--from", "-", stdin=as_list(service)).stdout
    assert "a service that never ends" in printed and "success" not in entry_for(service)


def test_jobs_and_pods_fill_in_an_open_schema():
    job = widget({"stage": "Done"}, paused=False, roles={"Chief": {"template": {"spec": pod_spec()}}})
    assert entry_for(definition(), job) == {
        "success": {"field": "status.stage", "in": ["Done"]},
        "suspend": "spec.paused",
        "podTemplates": "spec.roles.*.template",
    }
    assert entry_for(definition(), widget(parts=[{"object": batch_job()}])) == {
        "wrappedJobs": "spec.parts.*.object"
    }
    metadata = {"labels": {"app": "w", "example.com/widget": "w"}, "ownerReferences": [{"uid": "u"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    assert entry_for(definition(), widget(), pod) == {"jobNameLabel": "example.com/widget"}


@pytest.mark.parametrize(
    ("statuses", "success", "failure"),
    [
        ([{"stage": "Finished"}, {"stage": "Running"}], None, None),
        ([{"stage": "Finished"}, {"stage": "ERROR"}], ["Finished"], ["ERROR"]),
        ([{"stage": "Completed"}, {"stage": "Succeeded"}], ["Succeeded"], None),
        ([conditions("Done"), conditions("Done", "Failed")], None, "Failed"),
        ([conditions("Succeeded", "Failed=False")], "Succeeded", None),
        ([{"state": "Complete", "result": "SUCCEEDED"}], None, None),
    ],
)
def test_only_words_that_tell_the_outcome_become_rules(statuses, success, failure):
    entry = entry_for(definition(), *map(widget, statuses))
    rules = [entry.get(key, {}) for key in ("success", "failure")]
    assert [rule.get("in") or rule.get("condition") for rule in rules] == [success, failure]


WORDS = st.sampled_from(
    ["Done", "Failed", "No", "time out", "a: b", "x\nenabled: false", "\u2028k: v", "\x85", "object"]
)
KEYS = st.sampled_from(
    ["type", "properties", "items", "enum", "description", "stage", "paused", "a.b", "conditions"]
)
JUNK = st.recursive(
    WORDS | st.booleans() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(JUNK, JUNK, WORDS, st.lists(WORDS))
def test_no_text_or_shape_in_a_file_can_add_to_the_entry_or_spoil_it(schema, status, description, choices):
    spec = having(paused={**FLAG, "description": description}, junk=schema)
    found = definition(spec=spec, status=having(stage={**TEXT, "enum": choices}, state=schema))
    entry = entry_for(found, widget(status, junk=status), widget({"stage": description}))
    assert entry["suspend"] == "spec.paused" and "enabled" not in entry


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "complaint"),
    [
        (["--suggest", "Widgit.example.com"], as_list(widget()), 1, "did you mean Widget.example.com?"),
        (["--suggest", "Widget"], "a: [", 1, "'-' line 1"),
        (["--suggest", "Widget"], "idleTimeout: 1m", 1, "holds no object"),
        (["--suggest", "Widget"], as_list(crd("example.com", scope="Cluster")), 1, "is cluster-scoped"),
        (["--suggest", "Widget"], as_list(widget()), 0, "the plural is taken to be widgets"),
        (["--suggest", "Widget", "--rbac", "Widget"], "", 2, "leave out --rbac"),
        ([], "", 2, "--from needs --suggest"),
    ],
)
def test_bad_input_names_the_cause(tmp_path, arguments, stdin, code, complaint):
    no_cluster = f"--kubeconfig={tmp_path / 'absent'}"
    assert complaint in run("kinds", *arguments, "--from", "-", no_cluster, stdin=stdin, code=code).stderr


def test_it_names_no_kind():
    source = "".join(path.read_text() for path in Path(suggest.__file__).parent.glob("*.py")).lower()
    names = {name.lower() for group, kinds in _WELL_KNOWN.items() for name in (group, *kinds)}
    assert {name for name in names if name in source} <= {"", "job", "pod"}


def disguised(found):
    """Under another name and group, so that no built-in profile applies."""
    if found["kind"] != "CustomResourceDefinition":
        return found | {
            "apiVersion": f"example.com/{found['apiVersion'].partition('/')[2]}",
            "kind": "Widget",
        }
    return found | {
        "spec": found["spec"] | {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}}
    }


def real_crd(upstream, kind):
    return disguised(first_document(upstream / "crds" / kind.crd))


def suggested(*objects):
    return data("kinds", "--suggest", "Widget", "--from", "-", stdin=as_list(*objects))["entry"]


def outcomes(entry, statuses):
    judge = Judge.of(Case().trial.spec, profile_of(WIDGET, config_from({"kinds": [entry]})))
    return [(ending := judge.ending(Case().job(status))) and ending.succeeded for status in statuses]


@pytest.mark.slow
def test_on_the_real_crds_it_finds_nine_in_ten_paths_and_no_wrong_one(upstream):
    wanted, found = set(), set()
    for name, kind in CUSTOM.items():
        profile, real = profile_of(KindRef.of(kind.api_version, kind.kind)), real_crd(upstream, kind)
        entry = suggested(real)
        found |= {
            (name, path) for key in ("suspend", "ttl", "podTemplates") for path in paths_of(entry.get(key))
        }
        if "properties" in real["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]:
            wanted |= {
                (name, path) for path in (profile.suspend, profile.ttl, *profile.pod_templates) if path
            }
        assert set(outcomes(entry, kind.success)) <= {True, None}, name
    print(f"found {len(found & wanted)} of {len(wanted)} paths, and {len(found - wanted)} wrong ones")
    assert found <= wanted and len(found) >= 0.9 * len(wanted) > 25


def paths_of(value):
    return as_tuple(tuple(value) if isinstance(value, list) else value)


@pytest.mark.parametrize("name", ["SparkApplication", "Workflow", "TaskRun", "Volcano", "AppWrapper"])
@pytest.mark.slow
def test_finished_jobs_give_rules_that_wait_out_the_states_before_the_end(upstream, name):
    kind = CUSTOM[name]
    head = {"apiVersion": kind.api_version, "kind": kind.kind}
    jobs = [
        disguised(head | {"status": each | {"completionTime": TIME}}) for each in kind.success + kind.failure
    ]
    entry = suggested(real_crd(upstream, kind), *jobs)
    verdicts = [set(outcomes(entry, statuses)) for statuses in (kind.passing, kind.success, kind.failure)]
    assert verdicts == [{None}, {True}, {False}]


@pytest.mark.parametrize("name", ["PyTorchJob", "JobSet", "TrainJob", "AppWrapper"])
@pytest.mark.slow
def test_rules_from_two_recorded_jobs_judge_all_other_recordings_as_the_built_in_ones_do(
    upstream, traces, name
):
    kind = CUSTOM[name]

    def states(pattern):
        matching = traces.glob(f"{kind.kind.lower()}-{pattern}.jsonl.gz")
        return [
            found
            for trace in matching
            for _, found in events(trace)
            if found.get("apiVersion") == kind.api_version and "deletionTimestamp" not in found["metadata"]
        ]

    entry = suggested(
        real_crd(upstream, kind), *(disguised(states(each)[-1]) for each in ("success", "failure"))
    )
    assert {"success", "failure"} <= entry.keys()
    case = Case({"apiVersion": kind.api_version, "kind": kind.kind})
    judge, statuses = Judge.of(case.trial.spec, case.profile), [each.get("status") for each in states("*")]
    expected = [(ending := judge.ending(case.job(status))) and ending.succeeded for status in statuses]
    assert outcomes(entry, statuses) == expected and {True, False, None} == set(expected)
