"""Spreads out the status writes that publish new values. Namespaces get equal shares of them."""

PUBLISH_SECONDS = 2.0
# Both by all Trials together. etcd keeps a whole copy of a Trial for 5 to 10 minutes after each write, so
# the old copies take about 240 MB, of the 2 GiB that etcd has by default.
_WRITES_PER_SECOND = 25
_KILOBYTES_PER_SECOND = 400


class Pacer:
    """Hands out the times of those writes, so that all Trials together stay near the limits."""

    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}  # by namespace, for those that have booked lately

    def book(self, namespace: str, kilobytes: int, now: float) -> float:
        """Returns the time at which one Trial of the namespace, and of this size, may publish."""
        self._free_at = {name: time for name, time in self._free_at.items() if time > now}
        due = self._free_at[namespace] = max(now + PUBLISH_SECONDS, self._free_at.get(namespace, now))
        turn = max(1 / _WRITES_PER_SECOND, kilobytes / _KILOBYTES_PER_SECOND)
        self._free_at[namespace] += len(self._free_at) * turn
        return due
