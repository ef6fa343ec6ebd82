"""The algorithms, run in this process."""

import math
import statistics
from collections import Counter
from itertools import islice

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.experiments.builders import World, algorithm, categorical, double, integer, manifest, read
from watcher.search.parameters import read_space
from watcher.search.samplers import tpe
from watcher.search.samplers.base import RandomSampler
from watcher.search.samplers.engine import Engine
from watcher.search.samplers.protocol import Record, Setup, Wanted

pytestmark = pytest.mark.filterwarnings("ignore:.*has been deprecated in v4:FutureWarning")

SETTINGS = {
    "auto": {},
    "random": {},
    "sobol": {},
    "tpe": {"n_startup_trials": 3, "gamma": 0.5, "prior_weight": 2, "n_EI_candidates": 10},
    "multivariate-tpe": {"n_startup_trials": 3, "n_ei_candidates": 10},
    "cmaes": {"sigma": 0.3, "restart_strategy": "ipop"},
    "bayesianoptimization": {"n_initial_points": 5, "acq_optimizer": "sampling"},
}
MIXED = [
    double("rate", 1e-5, 1, distribution="logUniform"),
    double("shift", -1, 1, step="0.3", distribution="normal"),
    integer("width", 8, 64, step="8", distribution="logNormal"),
    categorical("act", "relu", 'a"b'),
]
PLANE = [double("x", -5, 10), double("y", 0, 15)]


def branin(values):
    x, y = float(values["x"]), float(values["y"])
    bowl = (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def search(name, parameters, seed=1, settings=None, **spec):
    settings = SETTINGS.get(name, {}) if settings is None else settings
    return World(manifest(parameters, algorithm=algorithm(name, random_state=seed, **settings), **spec))


def engine(name, parameters, seed, **settings):
    return Engine(Setup(name, settings, read(manifest(parameters)).spec.parameters, seed))


def losses(searcher, count, loss=branin):
    found = []
    for index in range(count):
        point = searcher.ask(Wanted(index, str(index)))
        found.append(loss(point))
        searcher.tell(Record(str(index), point, True, (found[-1],)))
    return found


def parameter(spec):
    return read_space(read(manifest([spec])).spec.parameters).parameters[0]


@pytest.mark.parametrize(
    ("name", "count", "seeds"),
    [
        ("tpe", 80, 10),
        ("multivariate-tpe", 80, 10),
        ("cmaes", 150, 10),
        ("bayesianoptimization", 25, 5),
        ("auto", 25, 5),
    ],
)
@pytest.mark.slow
def test_learning_beats_random_search_on_branin(name, count, seeds):
    def regret(searcher):
        best = [min(losses(engine(searcher, PLANE, seed), count)) for seed in range(seeds)]
        return statistics.median(best) - 0.397887

    assert regret(name) < regret("random") / 2


def test_tpe_climbs_when_maximizing():
    goal = {"type": "maximize", "objectiveMetricName": "loss"}
    world = search("tpe", [double("x")], objective=goal, maxTrialCount=30).run(lambda values: values["x"])
    assert statistics.median(float(x) for (x,) in world.points[-10:]) > 0.8


@pytest.mark.parametrize("name", SETTINGS)
def test_values_keep_to_their_types_steps_and_bounds(name):
    world = search(name, MIXED, maxTrialCount=10).run(lambda values: float(values["shift"]))
    assert len(set(world.points)) == 10
    for rate, shift, width, act in world.points:
        assert 1e-5 <= float(rate) <= 1
        assert shift in ("-1.0", "-0.7", "-0.4", "-0.1", "0.2", "0.5", "0.8")
        assert int(width) in range(8, 65, 8)
        assert act in ("relu", 'a"b')


@pytest.mark.parametrize("name", [*SETTINGS, "grid"])
def test_a_finite_space_is_covered_once_and_ends(name):
    parameters = [integer("a", 1, 2), double("b", 0, 1, step="1"), categorical("c", "x", "y", "z")]
    world = search(name, parameters, maxTrialCount=50).run(lambda values: int(values["a"]), restart_every=5)
    assert len(set(world.points)) == len(world.points) == 12
    assert world.state == ("Succeeded", "True", "ExperimentSuggestionEndReached")


@pytest.mark.parametrize("name", ["random", "sobol", "grid"])
def test_a_seed_reproduces_at_any_parallelism(name):
    def points(seed, parallel, restart_every=None):
        parameters = [integer("a", 1, 5), integer("b", 1, 4)]
        world = search(name, parameters, seed, maxTrialCount=18, parallelTrialCount=parallel)
        return world.run(restart_every=restart_every).points

    assert points(1, 1) == points(1, 5, restart_every=3) != points(2, 1)


@pytest.mark.parametrize("name", ["auto", "tpe", "multivariate-tpe", "cmaes", "bayesianoptimization"])
def test_a_seed_reproduces_one_at_a_time(name):
    def points(restart_every):
        return search(name, PLANE, maxTrialCount=14, parallelTrialCount=1).run(branin, restart_every).points

    assert points(None) == points(4)


def test_gamma_and_prior_weight_act_and_stay_accepted_where_optuna_lacks_them(monkeypatch):
    def found(**settings):
        return losses(engine("tpe", PLANE, 1, n_startup_trials=5, **settings), 15)

    assert found(gamma=0.9) != found() != found(prior_weight=50)
    real = optuna.samplers.TPESampler

    def as_in_optuna_6(seed=None, multivariate=False, group=False, constant_liar=False, n_startup_trials=10):
        return real(seed=seed, multivariate=multivariate, n_startup_trials=n_startup_trials)

    monkeypatch.setattr(optuna.samplers, "TPESampler", as_in_optuna_6)
    assert found(gamma=0.9, prior_weight=50) == found()


def test_tpe_keeps_a_bounded_history_and_its_best_results(monkeypatch):
    monkeypatch.setattr(tpe, "_MOST_RESULTS", 16)
    searcher = engine("tpe", PLANE, 1)
    best = min(losses(searcher, 60))
    kept = [result.loss for result in searcher._sampler._results]
    assert len(kept) <= 16
    assert best in kept


@pytest.mark.parametrize(
    "settings",
    [
        {"base_estimator": "RF", "acq_func": "LCB"},
        {"base_estimator": "ET", "acq_func": "PIps"},
        {"base_estimator": "GBRT", "acq_func": "EI"},
        {"base_estimator": "GP", "acq_func": "EIps", "acq_optimizer": "lbfgs"},
    ],
)
def test_bayesian_settings_work_even_with_huge_losses(settings):
    searcher = engine("bayesianoptimization", MIXED, 1, n_initial_points=4, **settings)
    found = losses(searcher, 6, lambda values: float(values["rate"]) * 1e300)
    assert all(1e295 <= loss <= 1e300 for loss in found)


@pytest.mark.parametrize(
    "settings",
    [
        *({"base_estimator": name} for name in ("RF", "ET", "GBRT")),
        *({"acq_func": name} for name in ("LCB", "EI", "PI")),
        {"acq_optimizer": "sampling"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_each_bayesian_model_and_rule_draws_points_to_the_minimum(settings):
    searcher = engine("bayesianoptimization", [double("x")], 1, **settings)
    distances = losses(searcher, 30, lambda values: abs(float(values["x"]) - 0.7))
    assert statistics.median(distances[20:]) < 0.1  # at random, 0.25


@pytest.mark.parametrize("rule", ["EIps", "PIps"])
def test_a_rule_per_second_prefers_the_quicker_of_equal_regions(rule):
    def are_quick(quick):
        searcher = engine("bayesianoptimization", [double("x"), categorical("c", "a", "b")], 1, acq_func=rule)
        for index in range(20):
            point = searcher.ask(Wanted(index, str(index)))
            seconds = 1 if point["c"] == quick else 1000
            searcher.tell(Record(str(index), point, True, (abs(float(point["x"]) - 0.5),), seconds))
            yield point["c"] == quick

    assert all(statistics.mean(list(are_quick(quick))[10:]) >= 0.8 for quick in "ab")


@pytest.mark.parametrize(("strategy", "restarts"), [("none", False), ("ipop", True), ("bipop", True)])
def test_cmaes_restarts_once_it_has_converged(strategy, restarts):
    def bowl(values):
        return (float(values["x"]) - 1) ** 2 + (float(values["y"]) - 5) ** 2

    searcher = engine("cmaes", PLANE, 1, restart_strategy=strategy)
    assert min(losses(searcher, 700, bowl)) < 1e-9
    assert (searcher._sampler._doublings > 0) == restarts


@pytest.mark.parametrize(
    ("spec", "median", "middle_third"),
    [
        (double("x", 0, 90), 45, 1 / 3),
        (double("x", 0, 90, distribution="normal"), 45, 0.685),
        (double("x", 1, 10000, distribution="logUniform"), 100, 0.075),
        (double("x", 1, 10000, distribution="logNormal"), 100, 0.0085),
        (integer("x", 1, 3), 2, 1 / 3),
    ],
)
def test_distributions(spec, median, middle_third):
    searched = parameter(spec)
    values = [float(searched.from_unit((step + 0.5) / 3000)) for step in range(3000)]
    low, third = float(searched.low), float(searched.high - searched.low) / 3
    assert statistics.median(values) == pytest.approx(median, rel=0.01)
    share = statistics.mean(low + third < value < low + 2 * third for value in values)
    assert share == pytest.approx(middle_third, abs=0.005)


@given(
    st.lists(st.floats(1e-9, 1e9), min_size=2, max_size=2).map(sorted),
    st.sampled_from(["", "0.001", "7"]),
    st.sampled_from(["uniform", "logUniform", "normal", "logNormal"]),
    st.floats(0, 1),
)
def test_any_value_is_in_bounds_and_maps_back(bounds, step, distribution, unit):
    searched = parameter(double("x", *bounds, step=step, distribution=distribution))
    text = searched.from_unit(unit)
    assert bounds[0] <= float(text) <= bounds[1]
    assert float(searched.from_unit(searched.to_unit(text))) == pytest.approx(float(text), rel=1e-6, abs=1e-6)


def hyperband(parallel, **spec):
    settings = {"r_l": 9, "eta": 3, "resource_name": "epochs"}
    parameters = [double("x"), integer("epochs", 1, 1)]
    return search("hyperband", parameters, settings=settings, parallelTrialCount=parallel, **spec)


@pytest.mark.parametrize("parallel", [1, 4, 30])
def test_hyperband_promotes_the_best_at_any_parallelism(parallel):
    world = hyperband(parallel).run(lambda values: float(values["x"]), restart_every=7)
    in_order = sorted(world.history.views.values(), key=lambda view: view.place)
    xs, budgets = zip(*(world.values(trial.name).values() for trial in in_order), strict=True)
    assert "".join(budgets) == "111111111" "333" "9" "33333" "99" "999"  # fmt: skip
    assert list(xs[9:12]) == sorted(xs[:9], key=float)[:3]
    assert xs[12] == xs[9]
    parents = [world.cached[view.name].parent for view in in_order]
    assert [bool(each) for each in parents] == [each == "P" for each in ".........PPPP.....PP..."]
    assert all(world.values(parent)["x"] == x for parent, x in zip(parents, xs, strict=True) if parent)
    assert parents[12] == in_order[9].name
    assert list(xs[18:20]) == sorted(xs[13:18], key=float)[:2]
    assert world.state == ("Succeeded", "True", "ExperimentSuggestionEndReached")


def test_a_promotion_names_no_parent_that_was_stopped_before_its_checkpoint():
    world = hyperband(9, maxTrialCount=10)
    world.settle()
    for name in world.active:
        world.set_status(name, "EarlyStopped", world.values(name)["x"])
    world.settle()
    [promoted] = world.active
    assert world.values(promoted) == {"x": min((x for x, _ in world.points), key=float), "epochs": "3"}
    assert world.cached[promoted].parent == ""


def test_a_promotion_has_a_parent_only_if_its_budget_is_larger():
    settings = {"r_l": 3, "eta": 1.3, "resource_name": "epochs"}
    world = search("hyperband", [double("x"), integer("epochs", 1, 1)], settings=settings).run()
    assert len(set(world.points)) < len(world.points)  # some rungs round to the same budget
    pairs = [(trial.parent, name) for name, trial in world.cached.items() if trial.parent]
    assert pairs and all(world.values(old)["epochs"] < world.values(new)["epochs"] for old, new in pairs)


def test_failed_trials_do_not_block_a_rung():
    world = hyperband(3, maxTrialCount=13).run(lambda values: None if values["epochs"] == "1" else 1)
    assert Counter(budget for _, budget in world.points) == {"1": 9, "3": 3, "9": 1}


def test_random_points_are_those_that_earlier_releases_drew_with_optuna():
    setup = Setup("random", {}, read(manifest([double("x"), double("y")])).spec.parameters, seed=7)
    sampler = RandomSampler(setup, read_space(setup.parameters))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(sampler.seed("random", 3)))
    drawn = [[trial.suggest_float(name, 0, 1) for name in "xy"] for trial in (study.ask(), study.ask())]
    assert list(islice(sampler.candidates(3, []), 2)) == drawn


@pytest.mark.parametrize("name", ["auto", "tpe"])
def test_tpe_learns_in_a_list_of_thousands(name):
    searcher = engine(name, [categorical("c", *range(5000))], 0)
    found = losses(searcher, 60, lambda values: float(values["c"]))
    assert len(set(found)) == 60 and statistics.median(found[30:]) < 1250


def test_multivariate_tpe_gives_way_to_the_independent_one_under_bold_stopping():
    def points(name, **spec):
        world = World(manifest(PLANE, algorithm=algorithm(name, random_state=1), maxTrialCount=14, **spec))
        return world.run(lambda values: float(values["x"])).points

    assert (
        points("multivariate-tpe", earlyStopping=algorithm("asha"))
        == points("tpe")
        != points("multivariate-tpe")
    )
