"""Plain rules, variants, and the order of the config, the CRD's annotation and the built-in profile."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.world import DEFAULTS
from watcher.api.meta import KindRef
from watcher.api.rules import Match, PlainRule, first_match
from watcher.config.documents import DocumentError
from watcher.config.loading import parse_config
from watcher.kinds.profiles import profile_of

WIDGET = KindRef("example.com", "v1", "Widget")
RAY = KindRef("ray.io", "v1", "RayJob")
STATUS = {
    "stage": "Done",
    "state": {"phase": "Lost", "reason": "Node", "message": "gone", "ok": False, "code": 3, "ready": "True"},
    "conditions": [
        {"type": "a.io/Done", "status": "True", "reason": "Why"},
        {"type": "Bad", "status": "False"},
    ],
}


def config_with(keys, kind="Widget.example.com"):
    return parse_config(f"kinds:\n  - kind: {kind}\n    {keys}".encode())


@pytest.mark.parametrize(
    ("rule", "match"),
    [
        ("{field: status.stage, in: [Ready, Done]}", Match("", "")),
        ("{field: status.stage, in: Done}", Match("", "")),
        ("{field: status.stage, in: [done, Don]}", None),
        ("{field: status.state.phase, in: [Lost]}", Match("Node", "gone")),
        ("{field: status.state.ok, in: [false]}", Match("Node", "gone")),
        ("{field: status.state.ok, in: ['false']}", Match("Node", "gone")),
        ("{field: status.state.ok, in: [0]}", None),
        ("{field: status.state.ready, in: [True]}", Match("Node", "gone")),
        ("{field: status.state.code, in: [3]}", Match("Node", "gone")),
        ("{field: status.state, in: [Lost]}", None),
        ("{field: status.absent, in: [None, '']}", None),
        ("{condition: a.io/Done}", Match("Why", "")),
        ("{condition: Bad}", None),
        ("[{condition: Bad}, status.state]", Match("Node", "gone")),
    ],
)
def test_what_a_plain_rule_matches(rule, match):
    rules = profile_of(WIDGET, config_with(f"success: {rule}")).success.any_of
    assert first_match(rules, json.dumps({"status": STATUS}).encode()) == match


@settings(derandomize=True)
@given(*[st.text('"\\)#*|=%é\n a', max_size=6)] * 2)
def test_a_value_is_only_ever_compared_as_text(wanted, actual):
    for stage in (wanted, actual):
        found = first_match(
            (PlainRule("status.stage", (wanted,)),), json.dumps({"status": {"stage": stage}}).encode()
        )
        assert (found is not None) == (stage == wanted)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("success: {field: status.stage}", "needs the field's values under `in`"),
        ("success: {field: status.stage, in: []}", "needs the field's values under `in`"),
        ("success: {field: stage, in: [Done]}", "a dotted path into the status as its field, not 'stage'"),
        ("success: {field: status.stage, is: Done}", "success.is is not a known key"),
        ("success: {condition: Done, in: ['False']}", "make them two rules"),
        ("success: {condition: 'a\")#'}", "not the type of a condition"),
        ("message: spec.note", "a dotted path into the status"),
        ("env: spec.workers.*", "a dotted path, such as spec.trainer.env"),
        (f"suspend: spec{'.a' * 100}", "a field of the spec"),
        ("variants: [{suspend: ''}]", "variants[0].when must test a field"),
        ("variants: [{when: {field: spec.a}, ttl: b}]", "variants[0].ttl: 'b' must be"),
    ],
)
def test_a_bad_key_names_its_line_and_the_remedy(keys, complaint):
    with pytest.raises(DocumentError) as caught:
        config_with(keys)
    assert complaint in caught.value.problem and caught.value.line == 3


def test_the_config_is_over_the_annotation_which_is_over_the_built_in_profile():
    annotation = "success: {condition: A}\nfailure: {condition: B}\nversions: {v1: {maxNameLength: 20}}"
    profile = profile_of(RAY, config_with("success: {condition: C}", "RayJob.ray.io"), annotation)

    assert str(profile.success) == "{condition: C} (from the config)"
    assert str(profile.failure) == "{condition: B} (from the CRD's annotation)"
    assert (profile.max_name_length, profile.suspend, profile.warning) == (20, "spec.suspend", "")


@pytest.mark.parametrize(
    "text",
    [
        '{"suspend": "spec.paused"}',
        "\ufeff# é\r\n---\r\nsuspend: spec.paused\r\nttl:\r\n",
        "  suspend: spec.paused",
    ],
)
def test_an_annotation_as_people_write_it(text):
    assert profile_of(WIDGET, DEFAULTS, text).suspend == "spec.paused"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("suspend: spec.paused\nenabled: true", "line 2: enabled is only for the config"),
        ("kind: Secret", "kind is only for the config"),
        ("suspend: spec.paused\nsucess: x", "line 2: sucess (did you mean success?) is not a known key"),
        ("success: [", "line 1"),
        ("- suspend", "must be one mapping"),
        ("#" * 20_000, "longer than the limit"),
        (
            f"a: &a [{'x, ' * 30}]\nb: [{'*a, ' * 30}]",
            "500",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_annotation_is_ignored_whole_with_a_warning(text, complaint):
    profile = profile_of(WIDGET, DEFAULTS, text)
    assert "trial-watcher/profile on the CRD of Widget.example.com is ignored" in profile.warning
    assert complaint in profile.warning and profile.suspend == ""


def test_a_variant_holds_only_for_the_jobs_that_pass_all_its_tests():
    variant = "{when: [{field: spec.mode, in: [A]}, {field: spec.more}], suspend: ''}"
    profile = profile_of(WIDGET, DEFAULTS, f"suspend: spec.paused\nvariants: [{variant}]")
    specs = [{"mode": "A", "more": {"x": 1}}, {"mode": "A", "more": {}}, {"mode": "B", "more": 1}]
    assert [profile.for_manifest({"spec": spec}).suspend for spec in specs] == [
        "",
        "spec.paused",
        "spec.paused",
    ]


def test_a_key_of_the_config_also_overrides_the_built_in_variants():
    profile = profile_of(RAY, config_with("jobNameLabel: mine", "RayJob.ray.io"))
    sidecar = profile.for_manifest({"spec": {"submissionMode": "SidecarMode"}})
    assert (sidecar.job_name_label, sidecar.primary_pod) == ("mine", ({"ray.io/node-type": "head"},))
