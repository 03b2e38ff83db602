"""What a group is bound to: its input topics, and the options that give their records a meaning."""

from collections.abc import Iterable

import msgspec

from streameval.config.options import flag
from streameval.config.settings import Texts
from streameval.errors import UsageError
from streameval.kafka.cluster import NO_TOPIC_ID, Cluster, Topic

SEGMENT = "segment"  # The one option of a mapping that may change. A source keeps what its group was founded with.


class Source(msgspec.Struct):
    """What gives counts their meaning. Counts from different sources are never added."""

    topic_ids: dict[str, str]
    mapping: dict[str, list[str]]

    def matches(self, other: Source) -> bool:
        return (
            not self.changes(other)
            and self.topic_ids.keys() == other.topic_ids.keys()
            and all(same_id(id_, other.topic_ids[name]) for name, id_ in self.topic_ids.items())
        )

    def changes(self, other: Source) -> list[str]:
        """The fixed options in which they differ."""
        names = (self.mapping.keys() | other.mapping.keys()) - {SEGMENT}
        return sorted(name for name in names if self.mapping.get(name) != other.mapping.get(name))


def same_id(one: str, other: str) -> bool:
    """A broker may report no topic IDs today and report them tomorrow, so a missing ID tells nothing."""
    return one == other or not {one, other}.isdisjoint({"", NO_TOPIC_ID})


class Binding:
    """The source that this process was started with, and what to tell the user if a group has another."""

    def __init__(self, topics: Iterable[Topic], options: Texts, group: str | None, remedy: str) -> None:
        self.source = Source({topic.name: topic.id or NO_TOPIC_ID for topic in topics}, options)
        self._group, self._remedy = group, remedy

    def require_same(self, stored: Source | None) -> None:
        if stored is None or stored.matches(self.source):
            return
        changes = [
            f"{flag(name)} was {_shown(stored, name)} and is now {_shown(self.source, name)}"
            for name in stored.changes(self.source)
        ]
        if changes:
            cause = f"group {self._group} was started with another field mapping ({'; '.join(changes)})"
        elif stored.topic_ids.keys() != self.source.topic_ids.keys():
            was, now = (", ".join(sorted(source.topic_ids)) for source in (stored, self.source))
            cause = f"group {self._group} counts topic {was}, not {now}"
        else:
            name = next(name for name, id_ in stored.topic_ids.items() if not same_id(id_, self.source.topic_ids[name]))
            cause = f"topic {name} has been deleted and recreated, so its offsets mean other events"
        raise UsageError(f"{cause}; {self._remedy}")

    def current_topics(self, cluster: Cluster) -> list[Topic]:
        """The topics as they are now, once they are seen to be the same ones."""
        topics = list(map(cluster.current, self.source.topic_ids))
        self.require_same(Source({topic.name: topic.id for topic in topics}, self.source.mapping))
        return topics


def _shown(source: Source, name: str) -> str:
    return ", ".join(map(repr, source.mapping[name])) if name in source.mapping else "the default"
