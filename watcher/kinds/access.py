"""From the kind that a Trial names to a running informer, or to the reason why there is none."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Protocol

from watcher.api import labels
from watcher.api.conditions import Obstacle
from watcher.api.meta import POD, GroupKind, Key, KindRef
from watcher.config.schema import Config
from watcher.kinds import policy
from watcher.kinds.catalog import Catalog
from watcher.kinds.installed import InstalledKind
from watcher.kinds.job import Job, read_job
from watcher.kinds.profiles import Profile, profile_of
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer
from watcher.kube.pool import InformerPool
from watcher.kube.resource import Resource
from watcher.kube.scope import Scope
from watcher.kube.watch import Selection
from watcher.telemetry import metrics
from watcher.telemetry.logs import Log
from watcher.telemetry.probes import Health

log = Log(__name__)


class Access(NamedTuple):
    """What can be done with a kind right now."""

    profile: Profile
    installed: InstalledKind | None = None
    resource: Resource | None = None  # set while an informer runs
    synced: bool = False
    cannot_watch: Obstacle | None = None
    cannot_create: Obstacle | None = None  # does not affect a job that exists already
    has_long_list: bool = False  # the informer has read a page of jobs, and there were more

    def for_jobs(self, jobs: Iterable[Job]) -> "Access":
        """With the variants of the profile that apply to a Trial's jobs."""
        return self._replace(profile=self.profile.for_traits({when for job in jobs for when in job.traits}))


class Listener(Protocol):
    """The Trial controller, as JobKinds calls it back. `wake` queues keys for a reconcile."""

    def job_changed(self, old: Job | None, new: Job | None) -> None: ...

    def wake(self, users: Iterable[Key]) -> None: ...


class JobKinds:
    """Runs the informers of the job kinds that Trials use, and tracks which Trial uses which kind.

    A "user" is a key in a work queue, usually a Trial's.
    """

    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        config: Config,
        scope: Scope,
        health: Health,
        listener: Listener,
    ) -> None:
        self.catalog = catalog
        self.config = config
        self._client = client
        self._scope = scope
        self._listener = listener
        self._pool: InformerPool[Job, Key] = InformerPool(
            health, self._build, config.idle_seconds, self._stopped
        )
        self._profiles: dict[KindRef, Profile] = {}  # of kinds with an informer
        self._users: dict[GroupKind, set[Key]] = {}  # includes the users that still wait for the kind
        self._kind_of: dict[Key, GroupKind] = {}
        catalog.subscribe(self._kind_changed)

    async def acquire(
        self, user: Key, kind: KindRef, *, has_job: bool
    ) -> tuple[Access, Informer[Job] | None]:
        """Registers `user` for `kind` until `release`, and returns the kind's state and its informer, if any.

        The user is woken whenever that answer may have changed.
        """
        name, namespace = kind.group_kind, user[0]
        if self._kind_of.get(user) != name:
            self.release(user)
            self._kind_of[user] = name
            self._users.setdefault(name, set()).add(user)

        try:
            installed = await self.catalog.find(name, maybe_aggregated=self.config.entry(name) is not None)
        except ApiError as error:
            if has_job or error.code < 500:
                raise  # with no answer, a job must not be taken for lost
            failure = policy.undiscoverable(name, error)
            return Access(self._profile(kind), cannot_watch=failure, cannot_create=failure), None
        siblings = [] if installed else self.catalog.kinds_in(kind.group)
        cannot_create = policy.obstacle_to_creation(kind, namespace, installed, self.config, siblings)
        if (
            installed is None
            or not installed.versions
            or (cannot_create and not (has_job and installed.namespaced))
        ):
            self._release_informer(user)
            return Access(
                self._profile(kind), installed, cannot_watch=cannot_create, cannot_create=cannot_create
            ), None

        resource = installed.resource(kind.version)
        informer = self._pool.acquire(
            user, Selection(resource, self._scope.watch_for(namespace), labels.TRIAL_UID)
        )
        synced = informer.synced.is_set()
        problem = informer.problem
        obstacle = (
            policy.unavailable(resource, problem)
            if problem and _is_specific_to_kind(problem, synced)
            else None
        )
        return Access(
            self._profile(resource.kind),
            installed,
            resource,
            synced,
            obstacle,
            cannot_create,
            informer.has_long_list.is_set(),
        ), informer

    def release(self, user: Key) -> None:
        self._release_informer(user)
        if name := self._kind_of.pop(user, None):
            self._users[name].remove(user)
            if not self._users[name]:
                del self._users[name]

    def reconfigure(self, config: Config) -> None:
        self.config = config
        self._pool.set_idle_seconds(config.idle_seconds)
        for selection in self._pool.selections:
            self._stop_if_unwanted(selection)
        self._renew_profiles(list(self._profiles), "config")
        self._listener.wake(list(self._kind_of))

    def _profile(self, kind: KindRef) -> Profile:
        return self._profiles.get(kind) or self._fresh(kind)

    def _fresh(self, kind: KindRef) -> Profile:
        return profile_of(kind, self.config, self.catalog.annotation_of(kind.group_kind))

    def _renew_profiles(self, kinds: list[KindRef], cause: str) -> None:
        """Merges these kinds' profiles again.

        An informer that lacks a field of its new profile is stopped, and the next `acquire` starts another.
        """
        for kind in kinds:
            old, self._profiles[kind] = self._profiles[kind], self._fresh(kind)
            if not old.is_cached_like(self._profiles[kind]):
                for selection in self._pool.selections:
                    if selection.resource.kind == kind:
                        self._pool.stop(selection, cause)

    def _release_informer(self, user: Key) -> None:
        if selection := self._pool.release(user):
            self._stop_if_unwanted(selection)

    def _stop_if_unwanted(self, selection: Selection) -> None:
        name = selection.resource.kind.group_kind
        if self._pool.is_idle(selection) and policy.why_not_allowed(
            name, self.catalog.known(name), self.config
        ):
            self._pool.stop(selection, "config")

    def _kind_changed(self, name: GroupKind) -> None:
        for selection in self._pool.selections:
            kind = selection.resource.kind
            if kind.group_kind == name and not self.catalog.serves(kind):
                self._pool.stop(selection, "crd")
        self._renew_profiles([kind for kind in self._profiles if kind.group_kind == name], "crd")
        self._listener.wake(list(self._users.get(name, ())))

    def _build(self, selection: Selection) -> Informer[Job]:
        kind = selection.resource.kind
        profile = self._profiles[kind] = self._fresh(kind)
        metrics.INFORMERS.labels(kind.group, kind.kind).set(1)
        metrics.INFORMER_STARTS.inc()
        log.info("informer started", kind=kind.group_kind, version=kind.version)
        return Informer(
            self._client,
            selection,
            partial(read_job, profile=profile, is_pod=kind == POD),
            self._listener.job_changed,
            lambda: self._listener.wake(self._pool.users(selection)),
            group_by=lambda job: job.trial_uid or None,
        )

    def _stopped(self, selection: Selection, cause: str) -> None:
        kind = selection.resource.kind
        running = {each.resource.kind for each in self._pool.selections}
        if kind not in running:
            del self._profiles[kind]
        if kind.group_kind not in {each.group_kind for each in running}:
            metrics.INFORMERS.remove(kind.group, kind.kind)
        metrics.INFORMER_STOPS.labels(cause).inc()
        log.info("informer stopped", kind=kind.group_kind, version=kind.version, cause=cause)


def _is_specific_to_kind(problem: ApiError, synced: bool) -> bool:
    """True if an informer's error should be shown as a problem of its kind.

    An unreachable or overloaded API server is not one, and must not change the status of every Trial.
    """
    return not synced or problem.code not in (0, 401, 429, 503) or "storage is" in problem.message
