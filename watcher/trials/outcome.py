"""What the rules conclude from a job's status."""

from typing import NamedTuple

import pygjson

from watcher.api.rules import Match, first_match
from watcher.api.trial import TrialSpec
from watcher.kinds.job import Job
from watcher.kinds.profiles import FROM_BUILT_IN, FROM_TRIAL, Profile, Rules

_END_TIMES = ("status.completionTime", "status.finishedAt", "status.endTime", "status.finishTime")


class Ending(NamedTuple):
    succeeded: bool
    match: Match

    @property
    def detail(self) -> str:
        """The job's own words, to append to a sentence."""
        words = ": ".join(part for part in self.match if part)
        return f" Job reason: {words}" if words else ""


class Judge(NamedTuple):
    success: Rules
    failure: Rules

    @classmethod
    def of(cls, spec: TrialSpec, profile: Profile) -> "Judge":
        return cls(
            Rules((spec.success_condition,), FROM_TRIAL) if spec.success_condition else profile.success,
            Rules((spec.failure_condition,), FROM_TRIAL) if spec.failure_condition else profile.failure,
        )

    def ending(self, job: Job) -> Ending | None:
        if failure := first_match(self.failure.any_of, job.document):
            return Ending(False, failure)
        if success := first_match(self.success.any_of, job.document):
            return Ending(True, success)
        return None

    def note(self, job: Job) -> str:
        """For a job with no ending. Rules of our own need no mention unless they seem to have missed it."""
        rules = f"Success is {self.success}; failure is {self.failure}."
        if any(pygjson.get_bytes(job.document, path).to_str() for path in _END_TIMES):
            return (
                f"The job has an end time, but no rule matches its status. {rules} If it has finished, set "
                "spec.successCondition and spec.failureCondition, or add its kind to the watcher's config."
            )
        return "" if self.success.source == self.failure.source == FROM_BUILT_IN else rules
