"""The config's defaults and limits for Experiments, and when an Experiment expires."""

import json

import pytest
import yaml

from tests.harness.cli import data
from tests.unit.experiments.builders import manifest
from watcher.api.experiment import read_experiment
from watcher.api.times import stamp
from watcher.api.trial import read_trial
from watcher.config.documents import DocumentError
from watcher.config.loading import parse_config
from watcher.experiments.expiry import finished_at, sources_needed_by
from watcher.experiments.spec.guard_rails import over_limit, with_defaults


def experiment(spec="{}", status=None, **metadata):
    stored = {"metadata": {"name": "e", **metadata}, "spec": yaml.safe_load(spec), "status": status}
    return read_experiment(json.dumps(stored).encode())


@pytest.mark.parametrize(
    ("config", "spec", "filled"),
    [
        ("{}", "{}", {}),
        (
            "experimentDefaults: {patience: 5, ttlSecondsAfterFinished: 0}",
            "patience: 9",
            {"ttlSecondsAfterFinished": 0},
        ),
        ("experimentDefaults: {ttlSecondsAfterFinished: 9}", "ttlSecondsAfterFinished: 0", {}),
        ("experimentDefaults: {ttlSecondsAfterFinished: 9}", "ttlSecondsAfterFinished: -1", {}),
        ("experimentDefaults: {parallelTrialCount: 8}", "parallelTrialCount: 2", {}),
        ("experimentDefaults: {parallelTrialCount: 8}", "parallelTrialCount: 3", {}),
        ("experimentDefaults: {parallelTrialCount: 8}", "maxTrialCount: 5", {"parallelTrialCount": 5}),
        ("experimentLimits: {parallelTrialCount: 2, patience: 4}", "{}", {"parallelTrialCount": 2}),
    ],
)
def test_what_the_defaults_fill_in(config, spec, filled):
    assert with_defaults(experiment(spec), parse_config(config.encode())).defaults == filled


@pytest.mark.parametrize(
    ("internal", "ttl"),
    [
        (None, None),  # Katib's
        ({}, None),  # of 0.2.0
        ({"atCreation": {}}, None),
        ({"atCreation": {"defaultTtl": 5}}, 60),
        ({"atCreation": {"defaultTtl": 900}}, 900),
    ],
)
def test_a_default_ttl_spares_what_was_made_before_it_and_its_limit_holds_nothing_up(internal, ttl):
    config = parse_config(b"{experimentDefaults: &a {ttlSecondsAfterFinished: 60}, experimentLimits: *a}")
    status = {"conditions": [{"type": "Succeeded", "status": "True"}]}
    status |= {} if internal is None else {"internal": {"version": 1, **internal}}
    found = with_defaults(experiment(status=status), config)
    assert (found.spec.ttl_seconds_after_finished, over_limit(found, config)) == (ttl, None)


def test_the_3_that_the_crd_of_an_older_release_has_filled_in_still_gives_way():
    running = experiment(
        "parallelTrialCount: 3",
        {"internal": {"version": 1}, "conditions": [{"type": "Running", "status": "True"}]},
    )
    config = parse_config(b"experimentLimits: {parallelTrialCount: 2}")
    assert with_defaults(running, config).spec.parallel_trial_count == 2


@pytest.mark.parametrize(
    "key",
    [
        *("maxTrialCount", "maxFailedTrialCount", "parallelTrialCount", "activeDeadlineSeconds"),
        *("maxTrialSeconds", "patience", "ttlSecondsAfterFinished"),
    ],
)
def test_each_limit_is_inclusive_and_is_named(key):
    config = parse_config(f"experimentLimits: {{{key}: 7}}".encode())
    assert over_limit(experiment(f"{key}: 7"), config) is None
    assert f"spec.{key} is 8, and the limit is 7" in over_limit(experiment(f"{key}: 8"), config).message


@pytest.mark.parametrize(
    ("config", "says"),
    [
        (
            "experimentLimits: {patience: 2}\nexperimentDefaults: {patience: 3}",
            "line 2.*above its limit of 2",
        ),
        ("experimentLimits: {maxTrials: 2}", "did you mean maxTrial"),
        ("experimentDefaults: {ttlSecondsAfterFinished: 7d}", "write a number"),
        ("experimentLimits: {parallelTrialCount: 0}", ">= 1"),
    ],
)
def test_a_bad_config_is_refused(config, says):
    with pytest.raises(DocumentError, match=says):
        parse_config(config.encode())


def test_check_warns_of_a_limit(tmp_path):
    (tmp_path / "c.yaml").write_text("experimentLimits: {maxTrialCount: 5}")
    checked = data(
        "check", "-", "--config", tmp_path / "c.yaml", stdin=yaml.safe_dump(manifest(maxTrialCount=6))
    )
    assert ("warning", True) in [
        (each["severity"], "limit is 5" in each["message"]) for each in checked["problems"]
    ]


@pytest.mark.parametrize(
    ("created", "last_trial", "start"), [(100, 150, 200), (100, 900, 900), (5000, 150, 5000)]
)
def test_the_ttl_counts_from_the_end_the_last_trial_or_a_restore(created, last_trial, start):
    ended = experiment(status={"completionTime": stamp(200)}, creationTimestamp=stamp(created))
    trial = {"metadata": {"name": "t"}, "status": {"completionTime": stamp(last_trial)}}
    assert finished_at(ended, [read_trial(json.dumps(trial).encode())]) == start


@pytest.mark.parametrize(
    ("condition", "generation", "needs"),
    [
        (("Running", "ExperimentRunning"), 1, True),
        (("Failed", "InvalidSpec"), 1, True),
        (("Succeeded", "ExperimentMaxTrialsReached"), 1, False),
        (("Succeeded", "ExperimentMaxTrialsReached"), 2, True),
    ],
)
def test_who_still_needs_its_sources(condition, generation, needs):
    conditions = [{"type": condition[0], "reason": condition[1], "status": "True"}]
    status = {"conditions": conditions, "observedGeneration": 1}
    learner = experiment("warmStart: {experiments: [old, e]}", status, generation=generation)
    assert sources_needed_by(learner) == ({"old"} if needs else set())
