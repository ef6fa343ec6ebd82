"""Replays a recording of real operators against `decide`, on a simulated clock.

Of a recorded Trial, only the spec is used: its status is what `decide` writes now. Reads are answered from
the recording. Other requests are only noted, since the recording goes on whatever we do. There are no logs.
"""

import math
from typing import NamedTuple

import msgspec

from tests.harness.traces import lines
from tests.harness.world import DEFAULTS
from watcher.api.meta import POD
from watcher.api.times import seconds_of
from watcher.api.trial import read_trial
from watcher.diagnosis.evidence import Evidence
from watcher.diagnosis.pods import read_signs
from watcher.diagnosis.workloads import WORKLOAD, current_workload, read_workload
from watcher.kinds.access import Access
from watcher.kinds.installed import InstalledKind
from watcher.kinds.job import read_job
from watcher.kinds.profiles import profile_of
from watcher.trials import actions
from watcher.trials.decide import decide
from watcher.trials.facts import Facts, LiveReads
from watcher.trials.status import Draft
from watcher.trials.waits import late_from

_WORKLOADS = InstalledKind(WORKLOAD, "workloads", ("v1beta2",)).resource("")
_TICK_SECONDS = 1.0  # how often a Trial is decided on when nothing happens


class Step(NamedTuple):
    """A status that was written, or a request that was sent, and the Trial's jobs then."""

    seconds: float
    action: object
    jobs: list


class Story:
    """What became of one Trial."""

    def __init__(self):
        self.object, self.status, self.steps, self.departed = None, None, [], {}

    @property
    def trial(self):
        return read_trial(msgspec.json.encode({**self.object, "status": self.status}))

    @property
    def statuses(self):
        return [step.action.status for step in self.steps if isinstance(step.action, actions.WriteStatus)]

    @property
    def obstacles(self):
        return [status.obstacle for status in self.statuses if status.obstacle]

    @property
    def reason(self):
        return self.status.conditions[-1].reason

    def status_at(self, seconds):
        writes = self.requests(actions.WriteStatus)
        return [step.action.status for step in writes if step.seconds <= seconds][-1]

    def requests(self, kind):
        return [step for step in self.steps if isinstance(step.action, kind)]


class Replay:
    def __init__(self, path, *, until=math.inf, edit=lambda found: found, down=None):
        """`edit` may change each object. `down` is a span of seconds in which the controller does not run."""
        self.stories = {}
        self._objects, self._down = {}, down or (math.inf, math.inf)
        recorded = [line for line in lines(path) if line.seconds <= until]
        # A creationTimestamp is cut to the second and an event comes late, so the best guess is the latest.
        self._start = max(
            seconds_of(line.content["metadata"]["creationTimestamp"], 0) - line.seconds
            for line in recorded
            if line.type == "ADDED"
        )
        self._has_kueue = "kueue" in path.name
        self._seconds = 0
        for line in recorded:
            self._pass_time(line.seconds)
            if line.type == "NOTE":
                self._take_note(line.content)
            else:
                self._take_event(line.type, edit(line.content))
            self._decide_all()
        if until < math.inf:
            self._pass_time(until)

    @property
    def story(self):
        (only,) = self.stories.values()
        return only

    def _pass_time(self, seconds):
        while self._seconds + _TICK_SECONDS < seconds:
            self._seconds += _TICK_SECONDS
            self._decide_all()
        self._seconds = max(self._seconds, seconds)
        self._decide_all()

    def _take_note(self, note):
        if note.startswith("trial-watcher is down"):
            self._down = (self._seconds, math.inf)
        elif note.startswith("trial-watcher is up"):
            self._down = (0, self._seconds)

    def _take_event(self, kind, found):
        metadata = found["metadata"]
        self._objects[metadata["uid"]] = found
        if kind == "DELETED":
            del self._objects[metadata["uid"]]
        if found["kind"] == "Trial":
            self.stories.setdefault(metadata["name"], Story()).object = found
        elif kind == "DELETED":
            for story in self.stories.values():
                if _controller(found) == story.object["metadata"]["uid"]:
                    story.departed[metadata["name"]] = found

    def _decide_all(self):
        for story in self.stories.values():
            if self._down[0] <= self._seconds < self._down[1]:
                story.departed.clear()
            elif story.object["metadata"]["uid"] in self._objects:
                self._reconcile(story)

    def _reconcile(self, story):
        live, now = LiveReads(), self._start + self._seconds
        for _ in range(25):
            trial = story.trial
            facts = self._facts(story, trial, live, now)
            jobs = list(facts.jobs.values())
            match action := decide(trial, facts, now):
                case actions.Wait() | actions.Settled():
                    return
                case actions.WriteStatus(status):
                    story.status = status
                    story.steps.append(Step(self._seconds, action, jobs))
                case actions.ReadJobs(names):
                    live.jobs.update({name: facts.jobs.get(name) for name in names})
                case actions.ReadPods():
                    live.unfinished_pods = self._unfinished_pods(trial.uid)
                case actions.ReadEvictions():
                    live.evictions = []  # the recordings have no Events
                case actions.ReadWorkload(owners):
                    live.workload, live.workload_read = self._workload(owners), True
                case _:
                    story.steps.append(Step(self._seconds, action, jobs))
                    return
        raise AssertionError(f"{trial.name} does not come to rest at {self._seconds} s: {action}")

    def _facts(self, story, trial, live, now):
        kind, profile = trial.kind, profile_of(trial.kind, DEFAULTS)
        crd_made_at = 0 if kind.group in ("", "batch") else self._start
        installed = InstalledKind(kind.group_kind, "jobs", (kind.version,), created_at=crd_made_at)

        def by_name(raws):
            jobs = (read_job(raw, profile, is_pod=kind == POD) for raw in raws)
            return {job.name: job for job in jobs}

        facts = Facts(
            Access(profile, installed, installed.resource(kind.version), synced=True),
            by_name(self._all(kind.kind, lambda found: _controller(found) == trial.uid)),
            by_name(map(msgspec.json.encode, story.departed.values())),
            live,
            _WORKLOADS if self._has_kueue else None,
            relay_image="relay",
        )
        facts.access = facts.access.for_jobs((facts.jobs or facts.departed).values())
        if facts.jobs and now >= late_from(Draft(trial, now), facts.stall_seconds):
            pods = [read_signs(pod) for pod in self._all("Pod", lambda pod: self._is_below(pod, trial.uid))]
            workload = self._workload(list(facts.jobs.values()))
            facts.evidence = Evidence(pods, workload=workload, lacks_workload=workload is None)
        return facts

    def _all(self, kind, is_wanted=lambda _: True):
        wanted = (found for found in self._objects.values() if found["kind"] == kind and is_wanted(found))
        return [msgspec.json.encode(found) for found in wanted]

    def _unfinished_pods(self, trial_uid):
        pods = self._all("Pod", lambda pod: trial_uid in pod["metadata"].get("labels", {}).values())
        return [pod.name for pod in map(read_signs, pods) if pod.is_live]

    def _workload(self, jobs):
        return current_workload(map(read_workload, self._all("Workload")), jobs)

    def _is_below(self, found, uid):
        owner = _controller(found)
        return owner == uid or (owner in self._objects and self._is_below(self._objects[owner], uid))


def _controller(found):
    owners = found["metadata"].get("ownerReferences", ())
    return next((owner["uid"] for owner in owners if owner.get("controller")), None)
