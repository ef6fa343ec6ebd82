"""Where we are in a log, so that reading it again counts nothing twice.

The API can start a log only at a whole second, and stdout and stderr may carry timestamps that are equal or
slightly out of order. A position is therefore the latest timestamp, and a count of pieces from its first use.
"""

from datetime import datetime

from watcher.api.results import Position
from watcher.api.times import stamp
from watcher.results.lines import Piece

_LONGEST_TIMESTAMP = len("2006-01-02T15:04:05.000000000+00:00")


class Cursor:
    def __init__(self, position: Position) -> None:
        self.lost_place = False  # the position is no longer in the log, which was rotated
        self._time = position.time
        self._pieces = position.pieces
        self._to_skip = 0
        self._line_time = 0.0
        self.rewind()

    @property
    def position(self) -> Position:
        return Position(self._time, self._pieces)

    @property
    def since(self) -> str:
        """Where to ask the log to start. A second early, for the lines that are out of order."""
        return stamp(self._time - 1) if self._time else ""

    @property
    def has_caught_up(self) -> bool:
        return not self._to_skip

    def rewind(self) -> None:
        """The next piece comes from a new request."""
        self._to_skip = self._pieces
        self._line_time = 0.0

    def unread(self, pieces: list[Piece]) -> list[Piece]:
        """Move each line's timestamp out of its text, and drop what was read before."""
        fresh = []
        for piece in pieces:
            if piece.starts_line:
                self._line_time = _take_timestamp(piece)
            # What has no time is the end of a line from before `since`, or an error of the kubelet's.
            time = piece.time = self._line_time
            if not time or (self._to_skip and self._skips(time)):
                continue
            if time > self._time:
                self._time, self._pieces = time, 0
            self._pieces += 1
            fresh.append(piece)
        return fresh

    def _skips(self, time: float) -> bool:
        has_found_start = self._to_skip < self._pieces
        if time > self._time:
            self.lost_place = self.lost_place or not has_found_start
            self._to_skip = 0
            return False
        if has_found_start or time == self._time:
            self._to_skip -= 1
        return True


def _take_timestamp(piece: Piece) -> float:
    prefix, _, text = piece.text.partition(b" ")
    if len(prefix) > _LONGEST_TIMESTAMP or b"T" not in prefix:
        return 0.0
    try:
        time = datetime.fromisoformat(prefix.decode()).timestamp()
    except (ValueError, OverflowError):
        return 0.0
    piece.text = text
    return time
