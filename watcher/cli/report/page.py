"""The report as one HTML file that needs no network."""

import base64
import hashlib
import time
from html import escape
from importlib.resources import files
from string import Template

from plotly.offline import get_plotlyjs

from watcher import __version__
from watcher.api.model import Json
from watcher.api.times import seconds_of, stamp
from watcher.cli.report.charts import STATE_COLOURS, Chart, charts_of
from watcher.cli.report.study import Study
from watcher.experiments.spec.space import finite

_LONGEST_NUMBER = 9


def page_of(study: Study) -> str:
    summary, experiment = study.summary, study.experiment
    scripts = [get_plotlyjs(), _asset("page.js")]
    algorithm = experiment.spec.algorithm.algorithm_name if experiment.spec.algorithm else "auto"
    goal = f"{study.objective.type} {study.objective.objective_metric_name}"
    return Template(_asset("page.html")).substitute(
        name=escape(experiment.name),
        state=_state(summary),
        subtitle=escape(
            " · ".join(filter(None, [experiment.namespace, algorithm, goal, summary["message"]]))
        ),
        style=_asset("page.css"),
        tiles=_tiles(study),
        charts="".join(_section(key, chart) for key, chart in charts_of(study).items()),
        table=_table(study),
        footer=f"Written by trial-watcher {__version__} at {stamp(time.time())}.",
        scripts="".join(f"<script>{script}</script>" for script in scripts),
        script_hashes=" ".join(map(_hash, scripts)),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(script: str) -> str:
    """The page's policy lets no other script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _state(record: Json) -> str:
    colour, title = STATE_COLOURS.get(record["state"], "inherit"), escape(record["message"])
    return f'<span class="state" style="color:{colour}" title="{title}">{record["state"]}</span>'


def _tiles(study: Study) -> str:
    summary, best = study.summary, study.summary["best"] or {}
    made = sum(summary["counts"].values())
    counts = [f"{count} {state}" for state, count in summary["counts"].items() if count]
    if made > len(study.trials):
        counts.append(f"{made - len(study.trials)} deleted and not shown")
    chips = "".join(
        f'<span class="chip" title="{escape(value)}">{escape(name)} <b>{escape(_brief(value))}</b></span>'
        for name, value in best.get("parameters", {}).items()
    )
    metric = study.objective.objective_metric_name
    return "".join(
        [
            _tile(f"Best {metric}", _brief(best.get("objectiveValue") or "none"), best.get("name", "")),
            f'<div class="card"><h2>Best parameters</h2><div class="chips">{chips}</div></div>',
            _tile("Trials", str(made), ", ".join(counts)),
            _tile("Duration", _duration(_seconds(summary)), summary["startTime"] or ""),
        ]
    )


def _tile(title: str, value: str, note: str) -> str:
    content = f'<h2>{escape(title)}</h2><div class="value">{escape(value)}</div><p>{escape(note)}</p>'
    return f'<div class="card">{content}</div>'


def _section(key: str, chart: Chart) -> str:
    plot = f'<div class="plot" data-figure="{escape(chart.figure.to_json())}"></div>' if chart.figure else ""
    return f'<section class="card" id="{key}"><h2>{chart.title}</h2><p>{chart.caption}</p>{plot}</section>'


def _table(study: Study) -> str:
    headers = ["#", "Trial", "State", *study.metric_names, *study.parameter_names, "Duration"]
    head = "".join(f"<th><button>{escape(header)}</button></th>" for header in headers)
    ranks = {result.number: rank for rank, result in enumerate(study.ranked)}
    numbered = sorted(enumerate(study.records, start=1), key=lambda pair: ranks.get(pair[0], len(ranks)))
    rows = []
    for number, record in numbered:
        seconds = _seconds(record)
        cells = [
            _cell(str(number)),
            _cell(record["name"]),
            f'<td data-value="{record["state"]}">{_state(record)}</td>',
            *(_cell(study.metric_value(record, name)) for name in study.metric_names),
            *(_cell(record["parameters"].get(name, "")) for name in study.parameter_names),
            f'<td data-value="{seconds}">{_duration(seconds)}</td>',
        ]
        rows.append(f"<tr{' class=best' if ranks.get(number) == 0 else ''}>{''.join(cells)}</tr>")
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _cell(text: str) -> str:
    brief = _brief(text)
    title = "" if brief == text else f' title="{escape(text)}"'
    return f'<td data-value="{escape(text)}"{title}>{escape(brief)}</td>'


def _brief(text: str) -> str:
    """A sampled double has 17 digits, which nobody reads."""
    number = finite(text)
    return f"{number:.5g}" if number is not None and "." in text and len(text) > _LONGEST_NUMBER else text


def _seconds(record: Json) -> int:
    now = time.time()
    return max(0, round(seconds_of(record["completionTime"], now) - seconds_of(record["startTime"], now)))


def _duration(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    if seconds < 3600:
        return f"{seconds // 60} min {seconds % 60} s"
    return f"{seconds // 3600} h {seconds % 3600 // 60} min"
