"""Queries never name a --by field: they say which labels to forget, so that any fields, or none, will do."""

from collections.abc import Iterable

from streameval.outputs.prometheus.gauges import PREFIX

# These change when another replica takes over. For a moment both may export, so take `max`, never `sum`.
REPLICA = ("instance", "pod")


def selector(name: str, *matchers: str) -> str:
    return f"{PREFIX}{name}{{{', '.join(matchers)}}}" if matchers else PREFIX + name


def gauge(name: str, *matchers: str, forget: Iterable[str] = ()) -> str:
    """One series for each result, whichever replica exported it."""
    return f"max without ({', '.join((*REPLICA, *forget))}) ({selector(name, *matchers)})"


def of_findings(name: str, kind: str) -> str:
    """One series for each fault. A new aggregator may see the same one in another window."""
    return gauge(f"finding_{name}", f'kind="{kind}"', forget=["window"])
