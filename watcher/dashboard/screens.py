"""The dashboard's four screens. Each gives the HTML of the page's main part, as things stand now."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence

from watcher.api.meta import Key
from watcher.api.model import Json
from watcher.api.view import view_of
from watcher.client.logs import why_log_is_gone
from watcher.client.mirror import LiveCopy, TrialSurroundings
from watcher.client.status.failures import cause_of
from watcher.client.study import Inspection, Study
from watcher.dashboard.links import Links, TableView
from watcher.dashboard.slow import SlowValues
from watcher.report import pages, table
from watcher.report.charts.curves import trial_curves
from watcher.report.importance import importances

_ROWS_PER_PAGE = 50
_SURROUNDINGS_SECONDS = 2  # pods, Events and the log are read this often while an unfinished Trial is open
_RESTING_SECONDS = 30  # and what seldom changes, this often


class Screens:
    """Renders each screen from the live copy. One instance serves all browsers."""

    def __init__(self, state: LiveCopy, links: Links) -> None:
        self._state = state
        self._slow = SlowValues(state.mirror.wake)
        self._links = links
        self._templates = pages.templates("watcher.dashboard")

    def close(self) -> None:
        self._slow.cancel()

    async def experiments(self) -> str:
        state = self._state
        if not state.experiments.synced.is_set():
            return await self._render("loading.html")
        newest_first = sorted(
            state.experiments.objects.values(), key=lambda each: (-each.created_at, each.key)
        )
        studies = [await state.study_of(each) for each in newest_first]
        return await self._render("experiments.html", {"studies": studies, "now": time.time()})

    async def experiment(self, key: Key, query: Mapping[str, str]) -> str:
        state = self._state
        if (experiment := state.experiments.objects.get(key)) is None:
            return await self._absent("Experiment", key, state.experiments.synced.is_set())
        is_loaded = state.trials.synced.is_set()
        study = await state.study_of(experiment)
        first = None if is_loaded else await state.first_trials_of(experiment, _ROWS_PER_PAGE)
        importance_key, winner_key = ("importance", experiment.uid), ("winner", experiment.uid)
        shares, winner = self._slow.last_value(importance_key), self._slow.last_value(winner_key)
        if best := study.best:
            version = best.name, time.time() // _RESTING_SECONDS
            self._slow.refresh(winner_key, version, lambda: state.best_of(experiment) or winner)

        def values() -> Json:
            return pages.experiment_values(study, shares) | {
                "winner": winner if best and winner and winner.trial.name == best.name else None,
                "is_loaded": is_loaded,
                **_table(first or study, _view_of(query)),
            }

        html = await self._render("live_experiment.html", await asyncio.to_thread(values))
        if is_loaded:  # start the slow computation after rendering, so that it does not delay this view
            self._slow.refresh(importance_key, len(study.results), lambda: importances(study))
        return html

    async def trial(self, key: Key) -> str:
        state = self._state
        if (trial := state.trials.objects.get(key)) is None:
            return await self._absent("Trial", key, state.trials.synced.is_set())
        owner = (
            state.experiments.objects.get((trial.namespace, trial.experiment.name))
            if trial.experiment
            else None
        )
        study = await state.study_of(owner) if owner else None
        view = (study and study.by_name.get(trial.name)) or view_of(trial)
        tick = time.time() // (_RESTING_SECONDS if trial.outcome else _SURROUNDINGS_SECONDS)
        around: TrialSurroundings | None = self._slow.last_value(trial.uid)
        self._slow.refresh(trial.uid, (trial.outcome, tick), lambda: state.surroundings_of(trial))
        values = {
            "trial": view,
            # Until the pods are read, the obstacle is the one that the controller has stored.
            "details": Inspection.of(view, around and around.chain),
            "around": around,
            "namespace": trial.namespace,
            "why_log_is_gone": why_log_is_gone(trial),
            "cause": cause_of(view),
            "curves": await asyncio.to_thread(trial_curves, view, study),
            "now": time.time(),
        }
        return await self._render("trial.html", values)

    async def comparison(self, titles: Sequence[str]) -> str:
        """`titles` are NAMESPACE/NAME."""
        state = self._state
        if not (state.experiments.synced.is_set() and state.trials.synced.is_set()):
            return await self._render("loading.html")
        keys = [(namespace, name) for namespace, _, name in (each.partition("/") for each in titles)]
        found = {key: state.experiments.objects.get(key) for key in keys}
        studies = [await state.study_of(each) for each in found.values() if each]
        if not keys:
            return await self._render("absent.html", {"what": "Nothing is selected", "key": None})
        if not studies:
            return await self._absent("Experiment", keys[0], True)
        values = await asyncio.to_thread(pages.comparison_values, studies)
        missing = ["/".join(key) for key, each in found.items() if each is None]
        return await self._render("comparison.html", values | {"missing": missing})

    async def _absent(self, kind: str, key: Key, is_loaded: bool) -> str:
        if not is_loaded:
            return await self._render("loading.html")
        return await self._render("absent.html", {"what": f"There is no such {kind}", "key": key})

    async def _render(self, content: str, values: Json | None = None) -> str:
        state = self._state
        common = {
            "content": content,
            "links": self._links,
            "trouble": state.trouble,
            "scope": state.namespace,
            "cluster": state.cluster_name,
        }
        return await asyncio.to_thread(
            self._templates.get_template("screen.html").render, (values or {}) | common
        )


def _view_of(query: Mapping[str, str]) -> TableView:
    sort, state, group, page = (query.get(name, "") for name in TableView._fields)
    return TableView(sort, state, group, int(page[:9]) if page.isdecimal() else 1)


def _table(study: Study, view: TableView) -> Json:
    """One page of the table of Trials, and what its controls show."""
    columns = table.columns_of(study, time.time())
    column = next((each for each in columns if each.key == view.sort.removeprefix("-")), None)
    rows = table.sorted_rows(study, column, view.sort.startswith("-"))
    rows = [each for each in rows if view.state in ("", each.state)]
    if view.group:
        waiting = (names for obstacle, names in study.waiting if obstacle.reason == view.group)
        failed = (each.trials for each in study.failures if view.group in ("*", *each.trials))
        chosen = {name for names in (*waiting, *failed) for name in names}
        rows = [each for each in rows if each.name in chosen]
    last_page = max(1, math.ceil(len(rows) / _ROWS_PER_PAGE))
    shown = view._replace(page=max(1, min(view.page, last_page)))
    return {
        "columns": columns,
        "rows": rows[(shown.page - 1) * _ROWS_PER_PAGE :][:_ROWS_PER_PAGE],
        "view": shown,
        "last_page": last_page,
        "states": sorted({each.state for each in study.trials} | {view.state} - {""}),
    }
