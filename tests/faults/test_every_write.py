"""Each fault at each write of each scenario."""

import random

import pytest

from tests.faults.faults import FAULTS
from tests.faults.run import sweep
from tests.faults.scenarios import SCENARIOS

SEED = 1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_without_faults_and_with_a_sample(new_run, scenario):
    writes = new_run(scenario).play()
    chance = random.Random(f"{SEED}/{scenario}")
    for fault in chance.sample(sorted(FAULTS), 2):
        run = new_run(scenario)
        run.play(FAULTS[fault], at=int(chance.random() * writes * 0.7))  # later writes vary from run to run
        assert run.struck


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_at_every_write(whole_suite, new_run, record_property, scenario, fault):
    struck = sweep(new_run, scenario, FAULTS[fault])
    record_property("writes struck", struck)
    assert struck >= 4
