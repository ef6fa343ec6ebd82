"""A sorted list, for the indexes. Moving even a million references takes under a millisecond."""

from bisect import bisect_left, insort
from typing import Any, Generic, TypeVar

T = TypeVar("T", bound=Any)


class Ordered(list[T], Generic[T]):
    def add(self, item: T) -> None:
        insort(self, item)

    def discard(self, item: T) -> None:
        position = bisect_left(self, item)
        if position < len(self) and self[position] == item:
            del self[position]
