"""A Session has one method for each verb. The commands, the dashboard and the Python API call nothing else.

A verb imports its code when it is called, so that a command starts fast, and a local cluster early.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from watcher.client.errors import ClientError, ClusterError, InputError, NoKubeconfigError

if TYPE_CHECKING:
    from watcher.api.experiment import Experiment
    from watcher.api.meta import Key
    from watcher.api.model import Json
    from watcher.api.view import TrialView
    from watcher.client.best import Best
    from watcher.client.cluster import Cluster
    from watcher.client.edits import Outcome
    from watcher.client.kinds.suggest.evidence import Evidence
    from watcher.client.metric_options import MetricOptions
    from watcher.client.migrate.survey import Survey
    from watcher.client.mirror import LiveCopy
    from watcher.client.study import Inspection, Study
    from watcher.client.tune.options import TuneOptions

T = TypeVar("T")


class Where(NamedTuple):
    """The options that choose a cluster and a namespace."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    local: bool = False


class Session:
    """The user's dealings with one cluster. It connects when a verb first needs that.

    `say` gets each line of news for people. Every method raises ClientError.
    """

    def __init__(self, where: Where, say: Callable[[str], None] = lambda _: None) -> None:
        if where.local and (where.kubeconfig or where.context):
            raise InputError("--local has a cluster of its own: leave out --kubeconfig and --context")
        self.where = where
        self._say = say
        self._stack = ExitStack()
        # A user with no kubeconfig gets their local cluster, but only for verbs that start no search.
        self._may_guess_local = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def namespace(self) -> str:
        return self._cluster.namespace

    @property
    def elsewhere(self) -> str:
        """A hint for a user who finds nothing here, and has a local cluster too. Often empty."""
        return self._cluster.elsewhere

    # Starting a search.

    def draft(self, name: str, command: list[str], options: TuneOptions, *, is_dry_run: bool = False) -> Json:
        """The Experiment that `tune` would create."""
        from watcher.client.needs import site_of
        from watcher.client.tune.experiment import draft
        from watcher.client.tune.pods import Site
        from watcher.client.validation import built_in

        self._may_guess_local = False
        options.check(command, self.where.local)
        around = built_in()
        if options.template:  # a plain Job needs no profile, and is checked before a local cluster starts
            from watcher.client.discovery import Discovery

            try:
                around = Discovery(self._cluster).surroundings
            except ClusterError as error:
                if not is_dry_run:
                    raise
                self._say(f"Warning: the template is judged by the built-in profiles, as {error.message}")
        site = None if self.where.local else Site()
        if site is not None:
            with suppress(ClusterError):  # creating the Experiment tells of what matters
                site = site_of(self._cluster, self._say)
        return draft(name, command, options, site, around, self._say)

    def tune(self, name: str, command: list[str], options: TuneOptions) -> Study:
        if options.continue_:
            return self._go_on(name, command, options)
        manifest, cluster = self.draft(name, command, options), self._cluster

        from watcher.client import submission
        from watcher.client.study import Study

        return Study(submission.create(cluster, manifest, self._say, options))

    def _go_on(self, name: str, command: list[str], options: TuneOptions) -> Study:
        from watcher.client import continuing
        from watcher.client.study import Study

        cluster, found = self._named_cluster(), self._experiment(name)
        options = continuing.with_earlier_options(options, cluster, found)
        return Study(continuing.go_on(cluster, found, self.draft(name, command, options), options, self._say))

    def apply(self, file: str) -> Study:
        from watcher.client.check.manifest import ManifestFile

        given = ManifestFile.read(file)
        if given.namespace and self.where.namespace not in (None, given.namespace):
            raise InputError(f"{file} names the namespace {given.namespace}: leave out -n")
        self.where = self.where._replace(namespace=self.where.namespace or given.namespace)
        self._may_guess_local = False
        cluster = self._cluster

        from watcher.client import submission
        from watcher.client.discovery import Discovery
        from watcher.client.study import Study

        manifest = given.checked(
            cluster.namespace, Discovery(cluster).surroundings, self.where.local, self._say
        )
        return Study(submission.apply(cluster, manifest, self._say))

    def rerun(self, name: str, trial: str | None, settings: tuple[str, ...]) -> Study:
        """Runs that Trial again, or with None the best. Returns the rerun's own Experiment."""
        from watcher.client import rerun

        return rerun.start(rerun.read_settings(settings), self._cluster, name, trial, self._say)

    # Looking.

    def overview(self, all_namespaces: bool) -> list[Study | TrialView]:
        """The Experiments without their Trials, and the Trials that belong to none."""
        from watcher.client import lookup

        cluster = self._cluster
        return lookup.overview(cluster, "" if all_namespaces else cluster.namespace)

    def status(self, name: str) -> Study | Inspection:
        """NAME is an Experiment, or else a Trial."""
        from watcher.client import lookup
        from watcher.client.status.following import read_details

        cluster = self._cluster
        return read_details(cluster, lookup.find(cluster, name))

    def study(self, name: str) -> Study:
        from watcher.client import lookup
        from watcher.client.study import Study

        experiment = self._experiment(name)
        return Study(experiment, lookup.trials_of(self._cluster, experiment))

    def follow(self, name: str) -> Generator[Study | Inspection]:
        """Yields the status after each change and at least once a second, up to the end."""
        from watcher.client import lookup
        from watcher.client.status.following import follow

        cluster = self._cluster
        yield from follow(cluster, lookup.find(cluster, name))

    def follow_search(self, started: Study) -> Generator[Study]:
        """As `follow`, but if the first Trials all fail alike, it suspends the search and ends."""
        from watcher.client.submission import follow_unless_hopeless

        return follow_unless_hopeless(self._cluster, started.experiment)

    def best(self, name: str) -> Best:
        from watcher.client.best import best_of

        experiment = self._experiment(name)
        return best_of(self._cluster, experiment)

    def download(self, best: Best, target: Path) -> None:
        from watcher.client.download import download

        download(self._cluster, best.study.experiment, best.trial, target, self._say)

    def logs(self, trial: str, *, follow: bool = False, tail: int | None = None) -> Iterator[bytes]:
        from watcher.client import logs, lookup

        cluster = self._cluster
        return logs.read_log(cluster, lookup.find_trial(cluster, trial), self._say, follow=follow, tail=tail)

    def names(self, *kinds: str) -> list[str]:
        """Of the Experiments, the Trials or both, for completion. It never starts a local cluster."""
        from watcher.client import lookup
        from watcher.client.cluster import Cluster
        from watcher.kube.resource import EXPERIMENTS, TRIALS
        from watcher.local.background import default_directory

        where = self.where
        kubeconfig = str(default_directory() / "kubeconfig") if where.local else where.kubeconfig
        cluster = Cluster(kubeconfig, where.context, where.namespace)
        self._stack.callback(cluster.close)
        return lookup.names(cluster, tuple(each for each in (EXPERIMENTS, TRIALS) if each.kind.kind in kinds))

    def serve(self, all_namespaces: bool, server: Callable[[LiveCopy], Awaitable[T]]) -> T:
        """Runs `server` on the client's loop, with a live copy of the Experiments and Trials."""
        from watcher.client.mirror import with_live_copy

        cluster = self._cluster
        return with_live_copy(cluster, "" if all_namespaces else cluster.namespace, server)

    # Editing. NAME is an Experiment or, for the first three, a Trial.

    def stop(self, name: str) -> Outcome:
        from watcher.client import edits, lookup

        return edits.apply(self._cluster, lookup.find(self._cluster, name), edits.stop)

    def suspend(self, name: str) -> Outcome:
        from watcher.client import edits, lookup

        return edits.apply(self._cluster, lookup.find(self._cluster, name), edits.suspend)

    def resume(self, name: str) -> Outcome:
        from watcher.client import edits, lookup

        return edits.apply(self._cluster, lookup.find(self._cluster, name), edits.resume)

    def extend(self, name: str, trials: int | None, trainings: int | None) -> Outcome:
        from watcher.client import edits, launches

        if launches.has_changed_since(self._cluster, found := self._experiment(name)):
            self._say(launches.KEEPS_ITS_CODE)
        return edits.apply(self._cluster, found, lambda latest: edits.extend(latest, trials, trainings))

    def retry(self, name: str) -> Outcome:
        from watcher.client import launches

        return launches.retry(self._cluster, self._experiment(name), self._say)

    def delete(self, name: str, confirm: Callable[[str], None]) -> str:
        """Returns what was deleted, in words. `confirm` is told of folders first, and may raise."""
        from watcher.client.deletion import delete

        return delete(self._cluster, self._experiment(name), confirm, self._say)

    # For those who run the controller.

    def check(
        self,
        files: tuple[str, ...],
        config: str | None,
        render: bool,
        job: str | None,
        log: str | None,
        metrics: MetricOptions,
    ) -> Json:
        """It needs no cluster."""
        from watcher.client.check.previews import check

        return check(self.where.namespace, files, config, render, job, log, metrics)

    def kinds(self, all_namespaces: bool, account: Key, config: Path | None) -> Json:
        from watcher.client.kinds.survey import survey

        cluster = self._named_cluster()
        return survey(cluster, "" if all_namespaces else cluster.namespace, account, config)

    def role_for(self, kind: str) -> tuple[Json, list[str]]:
        """The ClusterRole that lets the controller run this kind, and warnings."""
        from watcher.client.kinds.role import role_for

        return role_for(kind, self._named_cluster)

    def evidence_on(self, kind: str, files: tuple[str, ...], all_namespaces: bool) -> Evidence:
        """What a profile of this kind can be suggested from."""
        from watcher.client.kinds.suggest.evidence import gather

        return gather(kind, files, self._named_cluster, all_namespaces)

    def migrate(self, *, apply: bool) -> tuple[Survey, list[str]]:
        """What is left of Katib, and with `apply` why some of its finalizers could not be cleared."""
        from watcher.client.migrate.finalizers import clear_finalizers
        from watcher.client.migrate.survey import survey

        found = survey(cluster := self._named_cluster(), self.where.namespace or "")
        return found, clear_finalizers(cluster, found) if apply else []

    def _experiment(self, name: str) -> Experiment:
        from watcher.client.lookup import find_experiment

        cluster = self._cluster
        return find_experiment(cluster, name)

    def _named_cluster(self) -> Cluster:
        self._may_guess_local = False
        return self._cluster

    @cached_property
    def _cluster(self) -> Cluster:
        cluster = self._connect_locally() if self.where.local else self._connect()
        self._stack.callback(cluster.close)
        return cluster

    def _connect(self) -> Cluster:
        from watcher.client.cluster import Cluster
        from watcher.local import background

        kubeconfig, context, namespace, _ = self.where
        has_local = not (kubeconfig or context) and background.was_used(background.default_directory())
        try:
            cluster = Cluster(kubeconfig, context, namespace)
        except NoKubeconfigError:
            if has_local and self._may_guess_local:
                return self._connect_locally()
            raise
        cluster.elsewhere = ". If it ran on this machine, add --local" * has_local
        return cluster

    def _connect_locally(self) -> Cluster:
        from watcher.local import background
        from watcher.local.errors import LocalClusterError

        directory = background.default_directory()
        try:
            with ThreadPoolExecutor() as meanwhile:  # the client's code loads while the cluster starts
                meanwhile.submit(import_module, "watcher.client.submission")
                self._stack.enter_context(background.use(directory, self._say))
        except LocalClusterError as error:
            raise ClientError(str(error)) from None

        from watcher.client.cluster import LocalConnection

        return LocalConnection(directory, self.where.namespace, self._say)
