"""The charts, the page and the exports, from made-up results."""

import csv
import io
import random

import optuna
import pytest

from tests.harness.browser import chromium
from tests.harness.objects import batch_job
from tests.harness.studies import MARKUP, METRIC, SCRIPT, diverged, stored_status, study_of
from tests.harness.waiting import eventually
from watcher.client.errors import ClientError
from watcher.report import table
from watcher.report.axes import axes_of
from watcher.report.charts import charts_of
from watcher.report.charts.curves import trial_curves
from watcher.report.charts.progress import comparison
from watcher.report.exports import csv_of, data_of
from watcher.report.importance import importances
from watcher.report.optuna_file import content_with
from watcher.report.pages import page_of

STOPPED = "The rule auto stopped it at step 4: its best x by then, 3, was worse than 2, the cut-off"
# Plotly 5 decodes this inline image, to see whether the browser knows the format.
WEBP_PROBE = "data:image/webp;base64,UklGRh4AAABXRUJQVlA4TBEAAAAvAQAAAAfQ//73v/+BiOh/AAA="


def figure_of(study, chart, number=0):
    return charts_of(study, {})[chart].figures[number]


def lines_of(figure):
    return {trace["name"]: (trace["x"], trace["y"]) for trace in figure["data"]}


@pytest.mark.parametrize(
    ("direction", "line"), [("minimize", ([1, 4], [3, 1])), ("maximize", ([1, 3, 4], [3, 5, 5]))]
)
def test_best_so_far_follows_the_direction_and_skips_failures(direction, line):
    study = study_of([({"a": 1}, value) for value in (3, None, 5, 1)], direction)
    assert lines_of(figure_of(study, "best"))["Best so far"] == line


def test_beside_an_accuracy_a_loss_shows_its_latest_value_and_only_it_gets_a_log_axis():
    curves = {METRIC: [0.01, 0.9, 0.8], "val_loss": [5.0, 0.1, 0.2]}
    study = study_of(
        [({"a": 1}, stored_status(curves)), ({"a": 2}, 0.02)],
        "maximize",
        objective={"additionalMetricNames": ["val_loss"]},
    )
    cells = {column.heading: column.text(study.ranked[0]) for column in table.columns_of(study, 0)}
    assert (cells[METRIC], cells["val_loss"]) == ("0.9", "0.2")
    assert next(csv.DictReader(io.StringIO(csv_of(study))))["metric:val_loss"] == "0.2"
    scales = {
        chart: figure_of(study, chart)["layout"]["yaxis"].get("type")
        for chart in ("best", "curves", "slices", "metrics")
    }
    assert scales == {"best": None, "curves": None, "slices": None, "metrics": "log"}


def test_failures_show_in_the_parallel_coordinates_and_the_slices():
    study = study_of([({"batch": 8}, 2), ({"batch": 16}, 1), ({"batch": 512}, None)])
    [failed] = [each for each in figure_of(study, "parallel")["data"] if each["meta"][1] == "t-2"]
    assert failed["y"][0] == 1 and failed["y"][1] < 0
    slices = lines_of(figure_of(study, "slices"))
    assert (slices["Succeeded"], slices["Best"], slices["Failed"][0]) == (
        ([8, 16], [2, 1]),
        ([16], [1]),
        [512],
    )


def test_what_has_no_result_that_counts_is_marked_or_named_and_has_its_cause_in_the_csv():
    def run(value, size=1, *how):
        return stored_status({METRIC: [value], "size": [size]}, *how)

    results = [run(5), run(1, 9), diverged(run(4)), diverged(stored_status({}, "EarlyStopped")), None]
    results += [run(6, 1, "EarlyStopped", STOPPED), stored_status({}, "Killed", "By a person")]
    best = {"bestTrialName": "gone", "objectiveValue": "2", "observation": {}}
    study = study_of(
        [({"a": number}, each) for number, each in enumerate(results, 1)],
        objective={"constraints": [{"metricName": "size", "max": 2}]},
        status={"trialsSucceeded": 8, "currentOptimalTrial": best},
    )
    marks = {
        "Succeeded": [1],
        "Breaks a constraint": [2],
        "Diverged later": [3],
        "Diverged": [4],
        "Failed": [5],
        "EarlyStopped": [6],
    }
    for chart in ("best", "slices"):
        drawn = {
            each["name"]: each["x"] for each in figure_of(study, chart)["data"] if each["mode"] == "markers"
        }
        assert drawn == marks
    assert lines_of(figure_of(study, "best"))["Best, deleted"][1] == [2, 2]
    assert len(figure_of(study, "parallel")["data"]) == 6
    for chart in ("best", "slices", "parallel"):
        assert "not shown: 1 deleted and 1 ended with no result" in charts_of(study, {})[chart].caption
    assert [row["cause"] for row in csv.DictReader(io.StringIO(csv_of(study)))] == [
        *("", "It breaks a constraint", "The training diverged", "The training diverged"),
        *("The job has failed", STOPPED, "By a person"),
    ]


def test_a_chart_says_that_it_has_only_some_failures_and_shows_a_best_that_is_deleted():
    best = {"bestTrialName": "gone", "objectiveValue": "2", "observation": {}}
    study = study_of([({"a": 1}, None)] * 150, status={"currentOptimalTrial": best})
    drawn = lines_of(figure_of(study, "best"))
    assert (len(drawn["Failed"][0]), drawn["Best, deleted"][1]) == (75, [2, 2])
    assert "Of 150 Trials that failed or diverged, 75 are shown." in charts_of(study, {})["best"].caption


@pytest.mark.parametrize(("steps", "x"), [((2, 4, 6), 4), ((1, 3, 5), 3), ((2, 2, 4), 3)])
def test_the_cut_off_is_drawn_at_the_judged_point_of_the_curve(steps, x):
    status = stored_status({METRIC: [5, 4, 3]}, "EarlyStopped", STOPPED)
    points = status["internal"]["progress"]["history"][METRIC]
    points[:] = [[step, *point[1:], point[0]] for step, point in zip(steps, points, strict=True)]
    status["internal"]["version"] = 3
    lines = lines_of(trial_curves(study_of([({}, status)]).trials[0], None).figures[0])
    assert lines["Cut-off"] == ([x], [2]) and x in lines["This Trial"][0]


def test_the_pareto_front_is_set_apart():
    runs = [
        ({}, stored_status({METRIC: [loss], "speed": [speed]})) for loss, speed in ((1, 5), (2, 9), (3, 4))
    ]
    study = study_of(
        runs,
        objective={"additionalObjectives": [{"type": "maximize", "metricName": "speed"}]},
        status={"paretoTrials": [{"bestTrialName": name, "observation": {}} for name in ("t-0", "t-1")]},
    )
    assert lines_of(figure_of(study, "pareto")) == {
        "On the front": ([5, 9], [1, 2]),
        "Other results": ([4], [3]),
    }


def test_the_lineage_follows_the_best_trial_back():
    study = study_of([({}, 9), ({}, 8), ({}, 7, 0), ({}, 5, 1), ({}, 1, 2)])
    line = lines_of(figure_of(study, "lineage"))["The best Trial's ancestors"]
    assert line == ([2, 3, None, 1, 2, None], [7, 1, None, 9, 7, None])
    assert "lineage" not in charts_of(study_of([({}, 9)]), {})


def test_only_a_stopping_rule_saves_compute_and_every_trial_uses_it():
    def run(value, seconds, *how):
        return {}, stored_status({METRIC: [value]}, *how, seconds=seconds)

    whole = [run(5, 10), run(4, 20), run(3, 60)]
    study = study_of([*whole, run(9, 4, "EarlyStopped", STOPPED), run(1, 70, "EarlyStopped", "By a person")])
    assert (study.seconds_used(0), study.seconds_saved) == (164, 16)
    assert study_of(whole).seconds_saved is None

    lines = lines_of(
        comparison([study_of(whole, name="a"), study_of(whole[2:], name="b")])["compute"].figures[0]
    )
    assert lines == {"a": ([10, 30, 90], [5, 4, 3]), "b": ([60], [3])}


def test_optuna_reads_the_export_and_keeps_its_own_trials(tmp_path):
    parameters = [
        {"name": "n", "parameterType": "int", "feasibleSpace": {"min": "1", "max": "9"}},
        {"name": "act", "parameterType": "categorical", "feasibleSpace": {"list": ["a", "b"]}},
    ]
    stopped = stored_status({METRIC: [6, 5]}, "EarlyStopped")
    runs = [({"n": 2, "act": "a"}, 3), ({"n": 50, "act": "gone"}, stopped), ({"n": 1, "act": "b"}, None)]
    study = study_of(runs, parameters=parameters, trialTemplate={"trialSpec": batch_job()})
    path = tmp_path / "studies.db"
    storage = f"sqlite:///{path}"
    optuna.create_study(study_name="mine", storage=storage)

    for _ in range(2):
        path.write_bytes(content_with([study], path))

    assert optuna.get_all_study_names(storage) == ["mine", "team/e"]
    read = optuna.load_study(study_name="team/e", storage=storage)
    assert [each.state.name for each in read.trials] == ["COMPLETE", "PRUNED", "FAIL"]
    assert (read.best_value, read.best_params) == (3, {"n": 2, "act": "a"})
    assert read.trials[1].intermediate_values == {1: 6, 2: 5}
    read.ask()
    with pytest.raises(ClientError, match="trials of its own"):
        content_with([study], path)
    path.write_text("not a database, but long enough to be taken for a damaged one")
    with pytest.raises(ClientError, match="Choose another file"):
        content_with([study], path)


def test_optuna_heeds_the_constraints_of_the_export(tmp_path):
    runs = [({"n": size}, stored_status({METRIC: [loss], "size": [size]})) for loss, size in ((1, 9), (2, 4))]
    study = study_of(
        [*runs, ({"n": 1}, None)],
        objective={"constraints": [{"metricName": "size", "max": 5}]},
        parameters=[{"name": "n", "parameterType": "int", "feasibleSpace": {"min": "1", "max": "9"}}],
        trialTemplate={"trialSpec": batch_job()},
    )
    path = tmp_path / "studies.db"
    path.write_bytes(content_with([study], path))

    read = optuna.load_study(study_name="team/e", storage=f"sqlite:///{path}")
    assert read.best_params == {"n": 4}
    assert [each.system_attrs for each in read.trials] == [
        {"constraints": [4], "constraints:size (1)": 4},
        {"constraints": [-1], "constraints:size (1)": -1},
        {},
    ]


def test_importance_finds_what_matters_despite_a_trial_that_diverged():
    dice = random.Random(0)
    points = [
        {"noise": dice.random(), "rate": dice.random(), "kind": dice.choice("ab"), "fixed": 1}
        for _ in range(60)
    ]
    runs = [(point, (point["rate"] - 0.4) ** 2 + 0.03 * (point["kind"] == "a")) for point in points]
    shares = importances(study_of([*runs, (points[0] | {"noise": 2}, 1e30)]))
    assert next(iter(shares)) == "rate" and shares["rate"] > 0.6 and "fixed" not in shares
    assert sum(shares.values()) == pytest.approx(1)
    assert importances(study_of(runs[:7])) == {}


@pytest.mark.parametrize(
    ("runs", "drawn"),
    [
        ([], 0),
        ([({"a": 1}, None)], 3),
        ([({}, 0)], 4),
        ([({"a": 1}, 2)] * 9, 5),
        ([({"a": sign * 1.7e308, f"b{n}": n}, sign * 1.7e308) for n in range(12) for sign in (1, -1)], 15),
    ],
)
def test_thin_and_extreme_results_get_the_charts_that_they_can(runs, drawn):
    assert page_of([study_of(runs)]).count('class="plot"') == drawn
    assert page_of([study_of(runs), study_of([], name="empty")]).count('class="plot"') == 2 * (drawn > 3)


def test_a_spreadsheet_runs_no_cell_and_json_is_exact():
    values = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t1", "-1e-4", 'a,"b"\nc', "\x1b[2J", "é"]
    study = study_of([({"=name": value}, -1) for value in values])
    rows = list(csv.DictReader(io.StringIO(csv_of(study))))
    assert [row["parameter:=name"] for row in rows] == [
        *(f"'{value}" for value in values[:6]),
        *("-1e-4", 'a,"b"\nc', " [2J", "é"),
    ]
    assert {row["objectiveValue"] for row in rows} == {"-1"}
    assert [each["parameters"]["=name"] for each in data_of(study)["trials"]] == values


@pytest.mark.slow
def test_the_page_draws_sorts_and_keeps_text_as_text_in_a_browser(tmp_path):
    sizes = [100, 9, "1e-3", 20, 3, 50, 7, 8]
    runs = [
        ({MARKUP: (MARKUP, SCRIPT)[n % 2], "size": size}, stored_status({METRIC: [9, n + 1]}))
        for n, size in enumerate(sizes)
    ]
    page = tmp_path / "report.html"
    page.write_text(page_of([study_of([*runs, ({}, None)])]), encoding="utf-8")

    with chromium(tmp_path / "profile") as tab:
        tab.open(page.as_uri())
        eventually(lambda: len(tab.texts("#timeline .point")) == 9)
        marks = ("#best .point", "#curves .scatterlayer .trace", "#parallel .js-line", "#importance .point")
        assert [len(tab.texts(each)) for each in marks] == [10, 8, 9, 2]

        assert tab.texts("#best .ytitle") == [METRIC]
        assert MARKUP in tab.texts("#parallel .xtick") and MARKUP in tab.texts("#parallel .annotation-text")
        assert SCRIPT in tab.texts("td") and SCRIPT in tab.texts("header p")[0]
        tab.value(
            "Plotly.Fx.hover(document.querySelector('#curves .plot'), [{curveNumber: 7, pointNumber: 0}])"
        )
        assert f"{MARKUP} = {MARKUP}" in eventually(lambda: tab.texts("#curves .hovertext"))[0]
        assert tab.texts("img, svg a") == []

        ascending = [str(size) for size in sorted(sizes, key=float)]
        for order in (ascending, ascending[::-1]):
            tab.value("document.querySelector('th:nth-child(6) button').click()")
            assert tab.texts("td:nth-child(6)") == [*order, ""]

        tab.call("Emulation.setEmulatedMedia", media="print")
        tab.value("document.body.style.width = '700px'")  # as on paper, with no event that redraws the charts
        overhang = """Math.max(...Array.from(document.querySelectorAll('.point, .xtick, td'), each =>
            each.getBoundingClientRect().right - each.closest('.card').getBoundingClientRect().right))"""
        assert tab.value(overhang) <= 0

        assert tab.seen("Runtime.exceptionThrown") == []
        assert [each for each in tab.seen("Log.entryAdded") if each["entry"]["level"] == "error"] == []
        requested = [each["request"]["url"] for each in tab.seen("Network.requestWillBeSent")]
        assert [each for each in requested if each != WEBP_PROBE] == [page.as_uri()]


@pytest.mark.slow
def test_a_short_log_axis_labels_its_ticks_with_their_values(tmp_path):
    page = tmp_path / "report.html"
    page.write_text(page_of([study_of([({"a": 1}, 0.6), ({"a": 2}, 0.04)])]), encoding="utf-8")

    with chromium(tmp_path / "profile") as tab:
        tab.open(page.as_uri())
        assert {"0.05", "0.1", "0.2", "0.5"} <= set(eventually(lambda: tab.texts("#best .ytick")))


def test_the_numeric_choices_of_a_conditional_parameter_are_in_order():
    width = {"name": "width", "parameterType": "discrete", "feasibleSpace": {"list": ["8", "16", "128"]}}
    runs = [({}, 1), *(({"width": each}, 1) for each in (128, 8, 16))]
    assert list(axes_of(study_of(runs, parameters=[width]))[0].choices) == ["", "8", "16", "128"]
