"""The suite can fail: without each safeguard, the service passes a calm run and fails under faults."""

import shutil

import pytest

from tests.faults import faults
from tests.faults.run import sweep
from tests.harness.service import ROOT
from tests.harness.waiting import patience

SAFEGUARDS = {
    "create-only apply": (
        ("kube/client.py", '{**metadata, "resourceVersion": "1"}', "metadata"),
        ("trial", faults.lost_reply, "a job was applied again"),
    ),
    "names that follow from the Trial": (
        ("trials/names.py", "identity.encode()", "f'{identity}{__import__(\"os\").getpid()}'.encode()"),
        ("retry", faults.crash_after, "not made exactly once"),
    ),
    "clean-up after a start": (
        (
            "trials/controller.py",
            "self._queue.add(new.key,",
            "(old or not new.outcome) and self._queue.add(new.key,",
        ),
        ("trial", faults.crash_before, "a job was left behind"),
    ),
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_the_suite_notices_the_loss_of(whole_suite, new_run, tmp_path, safeguard):
    (file, code, without), (scenario, fault, complaint) = SAFEGUARDS[safeguard]
    source = tmp_path / "source"
    path = shutil.copytree(ROOT / "watcher", source / "watcher") / file
    assert path.read_text().count(code) == 1
    path.write_text(path.read_text().replace(code, without))

    new_run(scenario, source=source).play()
    with patience(45), pytest.raises(AssertionError, match=complaint):
        sweep(new_run, scenario, fault, source=source)
