"""Which objects follow which topics, so that a change wakes only those that it concerns."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from watcher.api.meta import Key

Topic = TypeVar("Topic", bound=Hashable)


class Subscriptions(Generic[Topic]):
    """A two-way index between followers, which are object keys, and the topics that they follow."""

    def __init__(self) -> None:
        # Most entries have one item, and a set would take several times the memory.
        self._topics: dict[Key, tuple[Topic, ...]] = {}  # by follower
        self._followers: dict[Topic, list[Key]] = {}

    def __contains__(self, follower: Key) -> bool:
        return follower in self._topics

    def followers_of(self, topic: Topic) -> list[Key]:
        return list(self._followers.get(topic, ()))

    def follow(self, follower: Key, topics: set[Topic]) -> None:
        """Replaces all that `follower` followed before. With no topics, it is forgotten."""
        before = {*self._topics.get(follower, ())}
        if before == topics:
            return
        for topic in before - topics:
            self._followers[topic].remove(follower)
            if not self._followers[topic]:
                del self._followers[topic]
        for topic in topics - before:
            self._followers.setdefault(topic, []).append(follower)
        self._topics[follower] = tuple(topics)
        if not topics:
            del self._topics[follower]
