"""Katib's CRDs let any JSON through, as a spec and as a status."""

import json
from itertools import chain

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.harness.objects import batch_job, pod
from tests.harness.operators import BUILT_IN, CUSTOM
from tests.harness.service import ROOT
from tests.harness.world import Case
from watcher.api.model import _cut_below, is_nested_beyond
from watcher.api.trial import INTERNAL_VERSION, TrialSpec, TrialStatus, read_trial
from watcher.trials.actions import Action, CreateJobs

WORDS = st.sampled_from(
    [
        *(
            "spec",
            "template",
            "metadata",
            "labels",
            "annotations",
            "containers",
            "env",
            "name",
            "size",
            "type",
        ),
        *(
            "conditions",
            "status",
            "True",
            "Failed",
            "Succeeded",
            "phase",
            "runPolicy",
            "tasks",
            "driver",
            "reason",
        ),
    ]
)
TEXT = WORDS | st.text(max_size=8)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=15,
)
KINDS = st.sampled_from(
    [{"apiVersion": each.api_version, "kind": each.kind} for each in (BUILT_IN | CUSTOM).values()]
)


def fields_of(model):
    return st.dictionaries(st.sampled_from(model.__struct_encode_fields__), JSON, max_size=3)


@settings(max_examples=300)
@given(spec=fields_of(TrialSpec), template=st.sampled_from([batch_job(), pod()]))
def test_any_spec_makes_a_job_waits_or_names_its_fault(spec, template):
    case = Case(template)
    case.spec |= spec

    action = case.settle(case.facts())

    if not isinstance(action, CreateJobs):
        assert case.state in ("Failed=True/InvalidSpec", "Suspended=True/TrialSuspended")
        assert "spec." in case.message


@settings(max_examples=300)
@given(kind=KINDS, body=st.dictionaries(WORDS, JSON, max_size=3))
def test_any_template_is_sent_as_ours_or_refused(kind, body):
    case = Case({**body, **kind})

    action = case.settle(case.facts())

    if isinstance(action, CreateJobs):
        assert action.manifests[0]["metadata"]["namespace"] == "ns"
    else:
        assert case.state == "Failed=True/InvalidSpec"


@settings(max_examples=300)
@given(kind=KINDS, status=JSON, spec=JSON)
def test_any_job_is_judged(kind, status, spec):
    case = Case(kind)
    case.settle(case.facts(case.job(status, spec=spec)))
    assert case.status.job.uid == "job-uid"
    assert case.message.isprintable()


@settings(max_examples=300)
@given(status=fields_of(TrialStatus), edit=fields_of(TrialSpec))
@pytest.mark.slow
def test_any_stored_status_and_any_later_edit_leave_a_next_step(status, edit):
    case = Case().running()
    case.status = json.loads(msgspec.json.encode(case.status)) | status
    case.spec |= edit
    assert isinstance(case.settle(case.facts(case.job())), Action)


@given(status=fields_of(TrialStatus), ttl=JSON, spec=fields_of(TrialSpec))
def test_a_finished_trial_is_the_same_when_it_is_packed(status, ttl, spec):
    case = Case(**spec)
    ended = {"conditions": [{"type": "Failed", "status": "True"}]}
    case.status = {"internal": {"version": INTERNAL_VERSION, "ttl": ttl}} | status | ended
    assert_packs_whole(case.trial)


def test_released_trials_are_the_same_when_they_are_packed():
    objects = (json.loads(file.read_text())["objects"] for file in ROOT.glob("tests/released/*.json"))
    trials = [read_trial(json.dumps(each).encode()) for each in chain(*objects) if each["kind"] == "Trial"]
    with_curves = [each for each in trials if each.outcome and each.internal.progress]
    assert with_curves
    for trial in with_curves:
        assert_packs_whole(trial)


def assert_packs_whole(trial):
    packed = trial.packed()
    assert isinstance(packed.kept_status, bytes)
    assert replace(packed, kept_status=packed.status) == trial


@given(value=JSON, deepest=st.integers(1, 4))
def test_cutting_keeps_exactly_the_upper_levels(value, deepest):
    def cut(item, levels):
        if not isinstance(item, list | dict):
            return item
        if levels == 0:
            return None
        if isinstance(item, list):
            return [cut(each, levels - 1) for each in item]
        return {key: cut(each, levels - 1) for key, each in item.items()}

    wrapped = {'[{"\\': value}
    raw = json.dumps(wrapped).encode()
    assert json.loads(_cut_below(raw, deepest)) == cut(wrapped, deepest)
    assert is_nested_beyond(raw, deepest) == (cut(wrapped, deepest) != wrapped)
