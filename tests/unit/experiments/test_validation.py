"""Bad input is refused by the name of its field."""

import copy
import functools
import operator

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from tests.unit.experiments.builders import (
    algorithm,
    categorical,
    double,
    integer,
    job,
    manifest,
    prepared,
    template_of,
)
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import ExperimentSpec

X = "${trialParameters.x}"
LOSS = {"type": "minimize", "objectiveMetricName": "loss"}
SOURCE = {"configMapName": "a", "configMapNamespace": "b", "templatePath": "c"}


def space(**feasible):
    return manifest([{"name": "x", "parameterType": "double", "feasibleSpace": feasible}])


def references(*pairs):
    return manifest(template={"trialParameters": [{"name": name, "reference": to} for name, to in pairs]})


def with_job(**changes):
    return manifest(template={"trialSpec": {**job(X), **changes}})


def hyperband(**given):
    return manifest([double("x"), integer("n", 1, 9)], algorithm=algorithm("hyperband", **given))


REFUSALS = {
    "spec.maxTrialCount: expected int >= 1": manifest(maxTrialCount=0),
    "spec.parallelTrialCount: expected int": manifest(parallelTrialCount="3"),
    "spec.maxFailedTrialCount: expected int >= 0": manifest(maxFailedTrialCount=-1),
    "spec.parallelTrialCount 5 is above maxTrialCount": manifest(parallelTrialCount=5, maxTrialCount=4),
    "spec.resumePolicy": manifest(resumePolicy="Always"),
    "spec.objective is missing": manifest(objective=None),
    "spec.objective.type": manifest(objective={**LOSS, "type": "least"}),
    "spec.objective.objectiveMetricName is empty": manifest(objective={**LOSS, "objectiveMetricName": ""}),
    "additionalMetricNames repeats": manifest(objective={**LOSS, "additionalMetricNames": ["loss"]}),
    "metricStrategies[0].value": manifest(
        objective={**LOSS, "metricStrategies": [{"name": "loss", "value": "mean"}]}
    ),
    "spec.algorithm.algorithmName is missing": manifest(algorithm=algorithm("", random_state=1)),
    "(did you mean random?)": manifest(algorithm=algorithm("Random")),
    "auto takes none": manifest(earlyStopping=algorithm("auto", start_step=2)),
    "enas is not supported": manifest([], algorithm=algorithm("enas"), nasConfig={}),
    "darts is not supported": manifest([], algorithm=algorithm("darts"), nasConfig={}),
    "spec.nasConfig is not supported": manifest(nasConfig={}),
    "algorithmSettings[0].name is 'seed'": manifest(algorithm=algorithm("random", seed=1)),
    "gamma must be a number above 0 and below 1": manifest(algorithm=algorithm("tpe", gamma=1)),
    "random_state must be a whole number": manifest(algorithm=algorithm("tpe", random_state=-1)),
    "cmaes needs two": manifest(algorithm=algorithm("cmaes")),
    "lbfgs needs": manifest(
        algorithm=algorithm("bayesianoptimization", base_estimator="RF", acq_optimizer="lbfgs")
    ),
    "parameters[0].feasibleSpace.step is missing": manifest(algorithm=algorithm("grid")),
    "more than 1000000 points": manifest([integer("x", 0, 10**6)], algorithm=algorithm("grid")),
    "lacks r_l": hyperband(resource_name="n"),
    "resource_name 'm'": hyperband(resource_name="m", r_l=9),
    "lower r_l or raise eta": hyperband(resource_name="n", r_l=1000, eta=1.001),
    "algorithmName is missing": manifest(algorithm={}),
    "spec.earlyStopping.algorithmName": manifest(earlyStopping=algorithm("median")),
    "start_step must be": manifest(earlyStopping=algorithm("medianstop", start_step=0)),
    "spec.parameters is empty": manifest([]),
    "the limit is 200": manifest([double(f"x{number}") for number in range(201)]),
    "parameters[1].name 'x' is used twice": manifest([double("x"), double("x")]),
    "parameterType is 'float'": manifest([{**double("x"), "parameterType": "float"}]),
    "feasibleSpace.max is missing": space(min="0"),
    "feasibleSpace.min is 'nan'": space(min="nan", max="1"),
    "feasibleSpace.max is 1e999": space(min="0", max="1e999"),
    "min 2 is above max 1": space(min=2, max=1),
    "step is 0": space(min=0, max=1, step=0),
    "finer than a double": space(min=0, max=1, step="1e-20"),
    "list is not for": space(min=0, max=1, list=["1"]),
    "distribution is 'beta'": space(min=0, max=1, distribution="beta"),
    "logUniform needs a min above 0": space(min=-1, max=1, distribution="logUniform"),
    "give a whole number": manifest([integer("x", 0.5, 2)]),
    "list is empty": manifest([categorical("x")]),
    "min is not for a discrete": manifest([{**double("x"), "parameterType": "discrete"}]),
    "spec.trialTemplate is missing": manifest(trialTemplate=None),
    "exactly one of trialSpec": manifest(template={"configMap": SOURCE}),
    "exactly one of": manifest(template={"trialSpec": None}),
    "configMapNamespace": manifest(
        template={"trialSpec": None, "configMap": {**SOURCE, "configMapNamespace": ".."}}
    ),
    "spec.trialTemplate.successCondition": manifest(template={"successCondition": "status.#(a"}),
    "spec.trialTemplate.podGroup.size": manifest(template={"podGroup": {"size": 0}}),
    "use one of those found: main": manifest(template={"primaryContainerName": "training"}),
    "wrapInShell needs": manifest(template={"wrapInShell": True, "trialSpec": {**job(), "spec": {"a": X}}}),
    "trialSpec.kind must be": with_job(kind=None),
    "trialSpec.apiVersion has a placeholder": with_job(apiVersion=X),
    "trialSpec.metadata.name is set": with_job(metadata={"name": "a"}),
    "trialSpec.metadata.namespace is set": with_job(metadata={"namespace": "team"}),
    "placeholder in the key": with_job(metadata={X: "a"}),
    "trialSpec.spec.a uses 'y'": with_job(spec={"a": "${trialParameters.y}"}),
    "not closed": with_job(spec={"a": "${trialParameters.x"}),
    "asks for the type 'list'": with_job(spec={"a": "${trialParameters.x|list}"}),
    "|float inside a text": with_job(spec={"a": "-${trialParameters.x|float}"}),
    "trialParameters[0] 'x' is not in the template": with_job(spec={}),
    "can grow beyond": manifest([categorical("x", "a" * 10000)], {"trialSpec": job(X * 100)}),
    "spec.podGroup needs a v1 Pod": manifest(template={"podGroup": {"size": 2}}),
    "initialPoints[0] sets 'y'": manifest(initialPoints=[{"y": 1}]),
    "initialPoints[1].x is '2': give a number from 0 to 1": manifest(initialPoints=[{}, {"x": 2}]),
    "between two steps: the nearest is 4": manifest([integer("x", 0, 8, step="4")], initialPoints=[{"x": 3}]),
    "'adma' (did you mean adam?)": manifest([categorical("x", "adam")], initialPoints=[{"x": "adma"}]),
    "warmStart.experiments has 'tune'": manifest(warmStart={"experiments": ["tune"]}),
    "spec.patience: expected int >= 1": manifest(patience=0),
    "trialParameters[0].name must": references(("{x}", "x")),
    "trialParameters[1].name 'x' is used twice": references(("x", "x"), ("x", "${trialSpec.Name}")),
    "trialParameters[1].reference 'x' is used twice": references(("x", "x"), ("y", "x")),
    "trialParameters[0].reference is 'z'": references(("x", "z")),
    "not in the template's metadata": references(("x", "x"), ("y", "${trialSpec.Labels[a]}")),
    "the Custom collector is not supported": manifest(metricsCollectorSpec={"collector": {"kind": "Custom"}}),
    "metricsFormat[0]": manifest(metricsCollectorSpec={"source": {"filter": {"metricsFormat": ["(a)"]}}}),
}


@pytest.mark.parametrize("expected", REFUSALS)
def test_refusal(expected):
    with pytest.raises(InvalidSpecError) as refusal:
        template_of(REFUSALS[expected])
    assert expected in str(refusal.value)


def test_a_small_budget_needs_no_parallel_count():
    assert template_of(manifest(maxTrialCount=2, parallelTrialCount=3)).kind.kind == "Job"


def test_a_failure_budget_that_cannot_be_reached_is_only_a_warning():
    [warning] = prepared(manifest(maxFailedTrialCount=5, maxTrialCount=4)).warnings
    assert "spec.maxFailedTrialCount 5 is above maxTrialCount 4" in str(warning)


def optional_texts(kind, value, path=()):
    """The paths of the optional fields for text, in each object that `value` has."""
    for member in getattr(kind, "types", (kind,)):
        if isinstance(member, inspect.CollectionType) and isinstance(value, list):
            for position, item in enumerate(value):
                yield from optional_texts(member.item_type, item, (*path, position))
        for field in member.fields if isinstance(member, inspect.StructType) and value is not None else ():
            takes = getattr(field.type, "types", (field.type,))
            if field.encode_name in value:
                yield from optional_texts(field.type, value[field.encode_name], (*path, field.encode_name))
            elif any(isinstance(each, inspect.StrType | inspect.LiteralType) for each in takes):
                yield *path, field.encode_name


@pytest.mark.parametrize("collector", [{}, {"kind": "File"}, {"kind": "TensorFlowEvent"}])
def test_an_empty_string_from_a_program_in_go_counts_as_unset(collector):
    source = {"fileSystemPath": {}, "filter": {}}
    given = manifest(
        [double("x"), categorical("y", "a", "b")],
        metricsCollectorSpec={"collector": collector, "source": source},
    )
    expected = prepared(given).template.example_trial().spec
    paths = list(optional_texts(inspect.type_info(ExperimentSpec), given["spec"]))
    assert {("resumePolicy",), ("parameters", 0, "feasibleSpace", "distribution")} < set(paths)
    for *parents, key in paths:
        functools.reduce(operator.getitem, parents, (written := copy.deepcopy(given))["spec"])[key] = ""
        found = prepared(written)
        assert not found.errors and found.template.example_trial().spec == expected, key


def test_katibs_examples_are_accepted_or_refused_by_feature(upstream):
    refused = {}
    for file in sorted((upstream / "experiments").glob("*.yaml")):
        try:
            assert "${trialParameters" not in str(template_of(yaml.safe_load(file.read_text())).example_job)
        except InvalidSpecError as error:
            refused[file.stem] = str(error)
    assert all("is not supported" in message for message in refused.values()), refused
    assert sorted(refused) == ["custom-metrics-collector"]


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


WORDS = st.sampled_from([X, "[1]", "[[", "1e300", "-0", "x", "grid", "int", "²", "${trialSpec.Name}"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=4)
FULL = manifest(
    [double("x", step="0.5", distribution="normal"), categorical("c", "a"), integer("n", 1, 9)],
    {"primaryContainerName": "main", "wrapInShell": True},
    algorithm=algorithm("hyperband", r_l=9, eta=3, resource_name="n"),
    earlyStopping=algorithm("asha", start_step=2),
    initialPoints=[{"x": "0.5", "c": "a"}],
    warmStart={"experiments": ["earlier"]},
)


@settings(max_examples=500)
@given(st.data())
@pytest.mark.slow
def test_any_damage_is_accepted_or_refused_but_never_a_crash(data):
    document = copy.deepcopy(FULL)
    document["spec"]["trialTemplate"]["trialSpec"]["metadata"] = {"labels": {"a": "b"}}
    candidates = list(places(document["spec"]))
    parent, key = candidates[data.draw(st.integers(0, len(candidates) - 1))]
    parent[key] = data.draw(JSON)
    try:
        assert template_of(document).example_job["metadata"]["namespace"] == "team"
    except InvalidSpecError as error:
        assert str(error).startswith("spec.")
