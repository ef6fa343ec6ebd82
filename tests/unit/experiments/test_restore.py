import json

import pytest

from tests.unit.experiments.builders import World, manifest, read
from watcher.api.trial import read_trial
from watcher.experiments.restore import PATIENCE_SECONDS, awaits_trials, recognised

CREATED = 1_800_000_000
CREATED_STAMP = "2027-01-15T08:00:00Z"


@pytest.fixture
def world():
    made = World(manifest(maxTrialCount=5, parallelTrialCount=2))
    made.put({"metadata": {"name": "tune-by-katib", "namespace": "ns"}, "spec": {}})
    made.settle()
    return made


def restored(world):
    metadata = {**world.document["metadata"], "uid": "new", "creationTimestamp": CREATED_STAMP}
    return read({**world.document, "metadata": metadata})


def orphan(name, **status):
    metadata = {"name": name, "creationTimestamp": CREATED_STAMP, "labels": {"velero.io/restore-name": "r"}}
    return read_trial(json.dumps({"metadata": metadata, "status": status}).encode())


def test_a_trial_is_recognised_by_its_name_once_its_status_has_come_or_will_not(world):
    orphans = [orphan(name) for name in (*world.trials, "tune-stranger")]
    assert recognised(restored(world), orphans, CREATED + 1) == []
    assert [trial.name for trial in recognised(restored(world), orphans, CREATED + 31)] == list(world.trials)


@pytest.mark.parametrize(
    ("present", "last_arrival", "seconds", "waits"),
    [
        (2, 0, 1, False),
        (1, 0, 1, True),
        (1, 0, PATIENCE_SECONDS + 1, False),
        (1, CREATED + 100, PATIENCE_SECONDS + 1, True),
    ],
)
def test_missing_trials_are_waited_for_while_a_restore_goes_on(world, present, last_arrival, seconds, waits):
    owned = list(world.cached.values())[:present]
    assert awaits_trials(restored(world), owned, last_arrival, CREATED + seconds) == waits
