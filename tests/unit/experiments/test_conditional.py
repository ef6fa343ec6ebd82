"""Conditional parameters."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.experiments.builders import (
    World,
    algorithm,
    categorical,
    double,
    integer,
    job,
    manifest,
    prepared,
    template_of,
)

PARAMETERS = [
    categorical("nesterov", "yes", "no"),
    integer("momentum", 0, 2),
    categorical("kind", "adam", "sgd"),
]
CONDITIONS = {"momentum": {"kind": ["sgd"]}, "nesterov": {"momentum": [1, "2"]}}
POINTS = {("adam",), ("0", "sgd"), *itertools.product(("yes", "no"), "12", ["sgd"])}
MOMENTUM = "${trialParameters.momentum}"


def conditional(parameters=PARAMETERS, conditions=CONDITIONS, **spec):
    return manifest(parameters, conditionalParameters=conditions, **spec)


def with_job(pod=None, **container):
    spec = job("train")
    spec["spec"]["template"]["spec"] |= pod or {}
    spec["spec"]["template"]["spec"]["containers"][0] |= container
    return conditional(template={"trialSpec": spec, "trialParameters": None})


def rendered(document, **point):
    return template_of(document).job("t", point)["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    "name", ["grid", "random", "sobol", "tpe", "multivariate-tpe", "bayesianoptimization"]
)
def test_each_distinct_point_runs_once(name):
    world = World(conditional(algorithm=algorithm(name), parallelTrialCount=2)).run(restart_every=2)
    assert sorted(world.points) == sorted(POINTS)
    assert world.status.ending.reason == "ExperimentSuggestionEndReached"


@pytest.mark.parametrize(
    "search",
    [
        algorithm("tpe", n_startup_trials=3),
        algorithm("multivariate-tpe", n_startup_trials=3),
        algorithm("cmaes"),
        algorithm("bayesianoptimization", n_initial_points=17),
        algorithm("hyperband", r_l=9, resource_name="n"),
    ],
    ids=lambda search: search["algorithmName"],
)
def test_a_child_has_a_value_exactly_when_it_is_active(search):
    parameters = [double("rate"), double("momentum"), categorical("kind", "adam", "sgd"), integer("n", 1, 9)]
    document = conditional(parameters, {"momentum": {"kind": ["sgd"]}}, algorithm=search, maxTrialCount=20)
    world = World(document).run(lambda at: float(at["rate"]) + float(at.get("momentum", 0.3)))

    seen = {(at["kind"], "momentum" in at) for at in map(world.values, world.trials)}
    assert seen == {("adam", False), ("sgd", True)} and world.status.trials_succeeded == 20


@given(st.data())
def test_the_points_of_any_conditional_space_are_numbered_once_each(data):
    names = data.draw(st.permutations("abcd"))
    values = st.lists(st.sampled_from("012"), min_size=1, unique=True)
    conditions = {
        child: parents
        for place, child in enumerate(names[1:], 1)
        if (parents := data.draw(st.dictionaries(st.sampled_from(names[:place]), values, max_size=2)))
    }
    expected = set()
    for full in itertools.product("012", repeat=4):
        point = {}
        for name, value in zip(names, full, strict=True):
            if all(point.get(parent) in allowed for parent, allowed in conditions.get(name, {}).items()):
                point[name] = value
        expected.add(frozenset(point.items()))

    space = prepared(conditional([integer(name, 0, 2) for name in "abcd"], conditions)).search.space
    points = [space.at(ordinal) for ordinal in range(space.size)]
    assert space.size == len(expected) and {frozenset(each.items()) for each in points} == expected
    assert [space.ordinal(each) for each in points] == list(range(space.size))


def test_an_initial_point_that_sets_a_parent_gets_its_children_sampled():
    points = [{"kind": "sgd", "momentum": 2}, {"kind": "adam"}]
    world = World(conditional(algorithm=algorithm("tpe"), initialPoints=points, maxTrialCount=2)).run()
    assert [world.points[0][1:], world.points[1]] == [("2", "sgd"), ("adam",)]


def test_a_new_choice_with_a_child_of_its_own_widens_a_grid():
    world = World(conditional(algorithm=algorithm("grid"), resumePolicy="LongRunning")).run()
    world.restart()
    world.edit(
        parameters=[*PARAMETERS[:2], categorical("kind", "adam", "lion", "sgd"), integer("beta", 8, 9)],
        conditionalParameters=CONDITIONS | {"beta": {"kind": ["lion"]}},
    )
    assert sorted(world.run().points) == sorted(POINTS | {("lion", "8"), ("lion", "9")})


@pytest.mark.parametrize(
    "edit",
    [
        {"conditionalParameters": None},
        {"conditionalParameters": CONDITIONS | {"momentum": {"kind": ["sgd", "adam"]}}},
        {
            "parameters": [*PARAMETERS, integer("beta", 8, 9)],
            "conditionalParameters": CONDITIONS | {"beta": {"kind": ["adam"]}},
        },
    ],
)
def test_an_edit_that_changes_old_points_pauses(edit):
    world = World(conditional())
    world.settle()
    world.edit(**edit)
    world.settle()
    assert world.state == ("Running", "False", "SpecChanged")


def test_an_item_goes_with_its_inactive_parameter_and_a_default_stands_in_elsewhere():
    document = with_job(
        {"priority": "${trialParameters.momentum|or:7|int}", "hostname": "m${trialParameters.momentum|or:}"},
        command=["train", "--fast", f"--momentum={MOMENTUM}"],
        args=["--also", "${trialParameters.momentum|or:0}"],
        env=[{"name": "M", "value": MOMENTUM}, {"name": "K", "value": "${trialParameters.kind}"}],
    )

    def facts(pod):
        main = pod["containers"][0]
        words = " ".join([*main["command"], *main["args"], *(each["name"] for each in main["env"])])
        return pod["priority"], pod["hostname"], words

    assert facts(rendered(document, kind="adam")) == (7, "m", "train --fast --also 0 K")
    active = rendered(document, kind="sgd", momentum="2")
    assert facts(active) == (2, "m2", "train --fast --momentum=2 --also 2 M K")


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (
            with_job(args=["--momentum", MOMENTUM]),
            r"args\[1\].*--momentum.* would lack its value.*\|or:VALUE",
        ),
        (with_job(command=["train", "-m"], args=[MOMENTUM]), r"args\[0\].*would lack its value"),
        (with_job(command=["sh", "-c", f"train {MOMENTUM}"]), "would lose its other words"),
        (with_job(command=["train --momentum", MOMENTUM]), "would lack its value"),
        (with_job(args=["--java-options", f"-Dm={MOMENTUM}"]), "would lack its value"),
        (with_job(args=[f"--level-{MOMENTUM}", "5"]), "would lack its flag"),
        (with_job(args=["$(M)"], env=[{"name": "M", "value": MOMENTUM}]), "refers to this variable"),
        (conditional(algorithm=algorithm("hyperband", r_l=2, resource_name="momentum")), "sets by itself"),
        (with_job(command=[f"train{MOMENTUM}"]), "cannot lose its program"),
        (with_job(args=[f"--set={MOMENTUM},${{trialParameters.kind}}"]), "would lose .kind. too"),
        (with_job(image=f"train:{MOMENTUM}"), "image uses .*only an item"),
        (with_job({"priority": "${trialParameters.momentum|int|or:low}"}), "asks for .int.*low"),
        (conditional(conditions=CONDITIONS | {"kind": {"nesterov": ["no"]}}), "has a cycle"),
        (conditional(conditions={"kind": {"kind": ["sgd"]}}), "has a cycle"),
        (conditional(conditions={"momentun": {"kind": ["sgd"]}}), "momentun.*did you mean"),
        (conditional(conditions={"momentum": {"kinds": ["sgd"]}}), "kinds.*did you mean"),
        (conditional(conditions={"momentum": {"kind": ["SGD"]}}), r"momentum.kind\[0\] is"),
        (conditional(conditions={"momentum": {"kind": []}}), "never be active"),
        (conditional(conditions={"momentum": {}}), "names no parent"),
        (conditional(conditions={"momentum": {"kind": "sgd"}}), "conditionalParameters.*expected array"),
        (conditional([double("x"), double("y")], {"y": {"x": [0.5]}}), "is continuous"),
        (conditional(initialPoints=[{"momentum": 1}]), "give its parents values"),
        (
            conditional(
                [integer("a", 0, 10_000), integer("b", 0, 1)], {"b": {"a": [1]}}, algorithm=algorithm("grid")
            ),
            "too many for grid",
        ),
    ],
)
def test_refusals(document, words):
    assert re.search(words, prepared(document).obstacle.message)
