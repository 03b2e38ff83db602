"""Queries never name a --by field: they say which labels to forget, so that any fields, or none, will do."""

# These change when another replica takes over. For a moment both may export, so take `max`, never `sum`.
REPLICA = ("instance", "pod")


def gauge(name, *matchers, forget=()):
    """One series for each result, whichever replica exported it."""
    selector = f"{{{', '.join(matchers)}}}" if matchers else ""
    return f"max without ({', '.join((*REPLICA, *forget))}) (streameval_{name}{selector})"
