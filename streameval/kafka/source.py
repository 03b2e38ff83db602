"""What a group is bound to: its input topics, and the options that give their records a meaning."""

import msgspec

from streameval.kafka.cluster import NO_TOPIC_ID


class Source(msgspec.Struct):
    """What gives counts their meaning. Counts from different sources are never added."""

    topic_ids: dict[str, str]
    mapping: dict[str, list[str]]

    def matches(self, other: "Source") -> bool:
        return (self.mapping, self.topic_ids.keys()) == (other.mapping, other.topic_ids.keys()) and all(
            same_id(id_, other.topic_ids[name]) for name, id_ in self.topic_ids.items()
        )


def same_id(one: str, other: str) -> bool:
    """A broker may report no topic IDs today and report them tomorrow, so a missing ID tells nothing."""
    return one == other or not {one, other}.isdisjoint({"", NO_TOPIC_ID})
