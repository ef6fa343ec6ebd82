"""Fills the templates, and makes the report: one HTML file that needs no network.

Jinja escapes every value, so a tenant's text cannot become markup.
"""

import base64
import hashlib
import time
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import msgspec
from plotly.offline import get_plotlyjs

from watcher import __version__
from watcher.api.model import Json
from watcher.api.times import seconds_of, stamp
from watcher.client import wording
from watcher.client.study import Study
from watcher.report import table
from watcher.report.charts import charts_of
from watcher.report.charts.progress import comparison
from watcher.report.importance import importances


def templates(*packages: str) -> jinja2.Environment:
    """The templates in the folder `assets` of these packages and of this one."""
    loaders = [jinja2.PackageLoader(name, "assets") for name in (*packages, "watcher.report")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "brief": wording.brief,
        "duration": wording.duration,
        "counted": wording.counted,
        "size": wording.size_in_words,
        "as_json": lambda value: msgspec.json.encode(value).decode(),
    }
    return environment


def asset(name: str) -> str:
    return files("watcher.report").joinpath("assets", name).read_text(encoding="utf-8")


def experiment_values(study: Study, shares: dict[str, float] | None) -> Json:
    """What experiment.html shows, except for its table."""
    now = time.time()
    return {
        "study": study,
        "winner": None,  # a report is passed on, and a command line may hold a secret
        "charts": charts_of(study, shares),
        "is_loaded": True,
        "elapsed": max(0, seconds_of(study.completion_time, now) - seconds_of(study.start_time, now)),
        "now": now,
    }


def comparison_values(studies: Sequence[Study]) -> Json:
    return {"studies": studies, "missing": (), "charts": comparison(studies), "now": time.time()}


def page_of(studies: Sequence[Study]) -> str:
    """The report of one Experiment, or the comparison of several."""
    if len(studies) == 1:
        values = experiment_values(studies[0], importances(studies[0]))
        values |= {"content": "experiment.html", "rows": table.sorted_rows(studies[0])}
        values["columns"] = table.columns_of(studies[0], values["now"])
    else:
        values = comparison_values(studies) | {"content": "comparison.html"}
    scripts = [get_plotlyjs(), asset("charts.js"), asset("report.js")]
    return (
        templates()
        .get_template("report.html")
        .render(
            values,
            title=", ".join(study.experiment.name for study in studies),
            links=None,
            style=asset("page.css"),
            scripts=scripts,
            script_hashes=map(script_hash, scripts),
            version=__version__,
            written=stamp(time.time()),
        )
    )


def script_hash(script: str) -> str:
    """The script's hash for the page's Content-Security-Policy, which lets no other script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
