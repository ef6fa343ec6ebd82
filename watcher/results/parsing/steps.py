"""Decides which step each printed value belongs to, from the epochs and steps that a log names."""

import re

from watcher.api.objective import Objective
from watcher.api.results import LineContext, Rank
from watcher.results.parsing import strays
from watcher.results.parsing.found import Found
from watcher.results.parsing.numbers import read_step
from watcher.results.series import Step

_EPOCH = "epoch"
_BAR = re.compile(r"\d%\|")  # tqdm's, in a log whose carriage returns have become line ends
_BAR_LENGTH = re.compile(r"\d/(\d{1,12})")


def _counter_pattern(name: str) -> re.Pattern[str]:
    """Finds `epoch=3`, `'epoch': 3.0`, `Epoch 3/10` and `Epoch(val) [3]` in lower-case text."""
    return re.compile(
        rf"""({name})(?:\(\w{{1,16}}\))?['"\s=:#\[]{{0,16}}(\d{{1,16}}(?:,\d{{3}}\b)*(?:\.\d+)?)(?![\d.]*k)""",
        re.ASCII,
    )


_EPOCH_LABEL = _counter_pattern(_EPOCH)
_STEP_LABEL = _counter_pattern("global_step|step|iteration|iter")
# Within a longer word, a flag or a path, or in "the best epoch: 3", it does not say where the job is.
_NOT_THE_PRESENT = re.compile(r"(?:[\w/-]|best )\Z", re.ASCII)


class Steps:
    """Follows the lines of one log."""

    def __init__(self, objective: Objective, saved: LineContext) -> None:
        self.counter = saved.counter
        self.label = saved.label
        self.under_label = set(saved.under_label)
        self.bar_length = saved.bar_length
        self._places = {name: place for place, name in enumerate(objective.metric_names)}
        self._counter_name = objective.step_metric_name.lower()
        self._counter_pattern = _counter_pattern(re.escape(self._counter_name))
        self._lines_counter: int | None = None

    def enter(self, text: str, is_redraw: bool) -> None:
        """Take note of a line, or of a redraw of one, before its values are placed."""
        lowered = text.lower()
        if _EPOCH in lowered or "step" in lowered or "iter" in lowered:
            self._read_label(lowered)
        if self._counter_name:
            self._read_counter(lowered, is_redraw)

    def place(self, found: Found, text: str, is_redraw: bool) -> int | Step:
        if self._lines_counter is not None:
            return self._lines_counter
        # Keras redraws a running average, of which only the last is the epoch's value.
        is_average = is_redraw and found.rank == Rank.OTHER_SPELLING and self.label.startswith(_EPOCH)
        if is_average:
            self._read_bar_length(text)
        place = self._places[found.name]
        was_under_label = place in self.under_label
        self.under_label.add(place)
        if is_average:
            return Step.SAME if was_under_label else Step.NEXT
        may_repeat = is_redraw or (self.label and was_under_label) or ("%|" in text and _BAR.search(text))
        return Step.NEXT_IF_CHANGED if may_repeat else Step.NEXT

    def _read_bar_length(self, text: str) -> None:
        """A bar of another length, such as that of a test after the last epoch, has a value of its own."""
        lengths = _BAR_LENGTH.findall(text)
        if lengths and lengths[-1] != self.bar_length:
            if self.bar_length:
                self.under_label.clear()
            self.bar_length = lengths[-1]

    def _read_label(self, lowered: str) -> None:
        label = " ".join(_first_counter(_EPOCH_LABEL, lowered) or _first_counter(_STEP_LABEL, lowered) or ())
        if label and label != self.label:
            self.label = label[:40]
            self.under_label.clear()

    def _read_counter(self, lowered: str, is_redraw: bool) -> None:
        found = _first_counter(self._counter_pattern, lowered)
        counter = read_step(found[1]) if found else None
        # A bar reaches the log in parts of 16 KiB, so it can lag behind the lines around it.
        if counter is not None:
            self.counter = max(counter, self.counter or 0) if is_redraw else counter
        self._lines_counter = self.counter if counter is None else counter


def _first_counter(pattern: re.Pattern[str], text: str) -> tuple[str, str] | None:
    """Its name and its value."""
    for match in pattern.finditer(text):
        start, end = match.span()
        if not _NOT_THE_PRESENT.search(text, max(start - 5, 0), start) and not strays.is_in_path(
            text, start, end
        ):
            return match[1], match[2]
    return None
