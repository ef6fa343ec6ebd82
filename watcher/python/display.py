"""Shows a search: as a table in a notebook, and as lines elsewhere."""

import sys
from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING, Any

from watcher.client.wording import brief, counted

if TYPE_CHECKING:
    from watcher.client.study import Study

_MOST_ROWS = 20


def say(line: str) -> None:
    print(
        line, file=sys.stdout if _in_notebook() else sys.stderr, flush=True
    )  # a notebook shows stderr in red


class Progress:
    """One display in a notebook, which each change replaces. Elsewhere, a line for each change."""

    def __init__(self) -> None:
        self._shown: list[str] = []
        self._handle: Any = None

    def show(self, study: "Study") -> None:
        now = [table_of(study)] if _in_notebook() else list(_sentences(study))
        news, self._shown = [each for each in now if each not in self._shown], now
        for each in news:
            if not _in_notebook():
                say(each)
            elif self._handle:
                self._handle.update({"text/html": each}, raw=True)
            else:
                display = sys.modules["IPython.display"].display
                self._handle = display({"text/html": each}, raw=True, display_id=True)


def table_of(study: "Study") -> str:
    """The running Trials, and then the others from the best."""
    names, metrics = study.parameter_names, study.objective.metric_names
    unfinished = [each for each in study.trials if not each.outcome]
    trials = list({each.name: each for each in (*unfinished, *study.ranked, *study.trials)}.values())
    rows = [_row("th", ("Trial", "State", *metrics, "Step", *names))]
    for trial in trials[:_MOST_ROWS]:
        step = trial.result_step if trial.outcome else trial.step
        values = [*(study.metric_value(trial, each) for each in metrics), "" if step is None else str(step)]
        texts = map(brief, (*values, *(trial.point.get(each, "") for each in names)))
        rows.append(
            _row(
                "td",
                (trial.name + " (earlier code)" * (trial.name in study.earlier_code), trial.state, *texts),
            )
        )
    rest = f"<p>And {counted(len(trials) - _MOST_ROWS, 'more Trial')}.</p>" * (len(trials) > _MOST_ROWS)
    sentences = "".join(f"<p>{escape(each)}</p>" for each in _sentences(study))
    # These classes keep a notebook from reading the text between two $ as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{sentences}<table>{"".join(rows)}</table>{rest}</div>'


def _row(tag: str, texts: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(each)}</{tag}>" for each in texts) + "</tr>"


def _sentences(study: "Study") -> Iterator[str]:
    best = f" The best {study.metric} is {brief(study.best.objective_value or '')}." if study.best else ""
    yield f"{study.name}: {study.state}, with {study.progress} finished.{best}"
    if study.baseline and study.completion_time:
        yield study.baseline.summary
    yield from (f"{counted(len(each.trials), 'Trial')} failed: {each.cause}" for each in study.failures)
    yield from (obstacle.message for obstacle, _ in study.obstacles)


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
