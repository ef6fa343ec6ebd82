"""Stores an Experiment's manifest as a new search, or as an edit of one. `tune` and `apply` both end here."""

from collections.abc import Callable, Generator
from contextlib import closing

from watcher.api import labels
from watcher.api.experiment import Experiment
from watcher.api.model import Json
from watcher.api.text import did_you_mean, quoted
from watcher.api.trial import point_of
from watcher.client import edits, lookup, shipping
from watcher.client.cluster import Cluster
from watcher.client.discovery import Discovery
from watcher.client.errors import ClientError, ClusterError, InputError, NameTakenError
from watcher.client.launches import KEEPS_ITS_CODE, has_changed_since, launched_spec
from watcher.client.needs import check_needs
from watcher.client.status.following import follow
from watcher.client.study import Study
from watcher.client.tune.options import TuneOptions
from watcher.client.validation import validate
from watcher.kube.resource import EXPERIMENTS
from watcher.search.edits import conflict_with, narrowed, stored_space

Say = Callable[[str], None]

_FAILURES_BEFORE_GIVING_UP = 5


def follow_unless_hopeless(cluster: Cluster, started: Experiment) -> Generator[Study]:
    """Suspends the search if its first Trials all fail alike: the command is then most likely wrong."""
    least = (
        started.status.trials_failed + started.status.trial_metrics_unavailable + _FAILURES_BEFORE_GIVING_UP
    )
    with closing(follow(cluster, started)) as states:
        for study in states:
            assert isinstance(study, Study)
            yield study
            has_one_cause = [len(each.trials) for each in study.failures] == [study.finished]
            has_hope = any(each.latest_value for each in study.running)
            if least <= study.finished < study.expected and has_one_cause and not has_hope:
                edits.apply(cluster, study.experiment, edits.suspend_unless_ended)
                return


def create(cluster: Cluster, manifest: Json, say: Say, options: TuneOptions | None = None) -> Experiment:
    name = manifest["metadata"]["name"]
    exists = cluster.get(EXPERIMENTS, (cluster.namespace, name)) is not None
    if exists and not (options and options.replace):
        raise NameTakenError(f"Experiment {name} exists")
    _check_warm_start(cluster, manifest["spec"], say)
    is_local = cluster.local_directory is not None
    function = options.pickled(is_local) if options else b""
    if not options:
        _check_code_is_here(manifest["spec"])
    check_needs(cluster, manifest["spec"], say)
    with launched_spec(cluster, name, manifest["spec"], function=function) as spec:
        shipment = shipping.ship(name, spec, say, function)
        try:
            shipment.check(cluster)
            if exists:  # its Trials go a moment later
                cluster.request("DELETE", EXPERIMENTS.path(cluster.namespace, name))
            created = shipment.create_with(cluster, manifest | {"spec": spec})
        except ClusterError as error:
            if type(error) is not ClusterError or not error.is_not_found:
                raise
            raise ClusterError(
                f"{error.message}: create that namespace, or name another", error.code
            ) from None
    if options and not (is_local or options.outputs):
        say("The Trials' files, and so their models, go with their pods. To keep them, add --outputs CLAIM.")
    return created


def apply(cluster: Cluster, manifest: Json, say: Say) -> Experiment:
    """Creates the Experiment, or gives it this spec and these labels and annotations."""
    found = lookup.read(cluster, EXPERIMENTS, manifest["metadata"]["name"])
    if not isinstance(found, Experiment):
        created = create(cluster, manifest, say)
        say(f"Created Experiment {created.name}.")
        return created
    stored = cluster.spec_of(EXPERIMENTS, found.key)
    check_edit(
        cluster, found, manifest["spec"], "give it another name, and name this one in spec.warmStart", say
    )
    with launched_spec(cluster, found.name, manifest["spec"], stored, keeps_code=True) as spec:
        if shipping.has_same_job(spec, stored):
            spec["trialTemplate"]["trialSpec"] = stored["trialTemplate"]["trialSpec"]
        else:
            _check_code_is_here(spec)
            check_needs(cluster, spec, say)
            shipping.ship(found.name, spec, say, stored=stored).store(cluster, found)
        if spec["trialTemplate"] == stored.get("trialTemplate") and has_changed_since(cluster, found):
            say(KEEPS_ITS_CODE)
        metadata = {key: manifest["metadata"].get(key) or {} for key in ("labels", "annotations")}
        cluster.patch(EXPERIMENTS, found.key, {"metadata": metadata})
        outcome = edits.apply(cluster, found, lambda _: edits.Edit("", dict.fromkeys(stored) | spec))
    assert isinstance(outcome.found, Experiment)
    is_edited = outcome.found.generation != found.generation
    say(f"Experiment {found.name} is {'edited' if is_edited else 'unchanged'}.")
    return outcome.found


def check_edit(cluster: Cluster, experiment: Experiment, spec: Json, remedy: str, say: Say) -> None:
    """Refuses a spec under which the controller would start no more Trials."""
    _check_warm_start(cluster, spec, say)
    manifest = {"metadata": {"name": experiment.name, "namespace": experiment.namespace}, "spec": spec}
    search = validate(manifest, Discovery(cluster).surroundings._replace(has_trials=True)).search
    if search is None or not experiment.status.trials:
        return
    trials = lookup.trials_of(cluster, experiment)
    stored, points = experiment.internal, (point_of(each.spec.parameter_assignments) for each in trials)
    if not conflict_with(stored, search, points):
        return
    changed = [name for name, now in search.fingerprints.items() if stored.fingerprints.get(name, now) != now]
    old = stored_space(stored)
    if others := [name for name in changed if name != "parameters"]:
        raise InputError(
            f"Experiment {experiment.name} has another {' and '.join(others)}: keep that, or {remedy}"
        )
    if names := narrowed(search.space, old) if old else []:
        why = f"has values of {' and '.join(names)} that the new ranges lack, or another type or scale"
    else:
        why, remedy = "has other parameters or conditions", "choose another name"
    raise InputError(f"Experiment {experiment.name} {why}. Its ranges may only get wider: else {remedy}")


def _check_code_is_here(spec: Json) -> None:
    if elsewhere := shipping.code_elsewhere(spec):
        raise InputError(
            f"the file takes its code from {elsewhere}: apply it in that folder, or correct the annotation "
            f"{labels.CLUSTER_OPTIONS}"
        )


def _check_warm_start(cluster: Cluster, spec: Json, say: Say) -> None:
    always = {each["name"] for each in spec["parameters"]} - set(spec.get("conditionalParameters") or ())
    for name in (spec.get("warmStart") or {}).get("experiments") or ():
        if not isinstance(source := lookup.read(cluster, EXPERIMENTS, name), Experiment):
            hint = did_you_mean(name, lookup.names(cluster, (EXPERIMENTS,)))
            raise ClientError(f"there is no Experiment {quoted(name)}{hint} to warm-start from")
        if lacking := sorted(always - {each.name for each in source.spec.parameters}):
            say(f"Warning: {name} has no values of {' and '.join(lacking)}, so it teaches nothing here.")
