"""Series that were stored before values had one spelling. Each takes today's name, and those that meet are added."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.windows.delta import Delta
from streameval.core.windows.series import Series
from streameval.core.windows.series_index import Activity

Stored = tuple[int, Series, Activity, bool]  # A series' id and name, its activity, and whether it is live.


def renamed_delta(delta: Delta) -> Delta:
    if (names := [series.respelt() for series in delta.series]) == delta.series:
        return delta
    positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
    moves = np.array([positions[name] for name in names])
    return replace(
        delta,
        series=list(positions),
        panes={pane: cells.renumbered(moves) for pane, cells in delta.panes.items()},
        corrections=[each._replace(series=moves[each.series]) for each in delta.corrections],
    )


def renamed_index(stored: Sequence[Stored], size: int) -> tuple[Iterable[Stored], Ints | None]:
    """And, if some series have met, the id that each of the first `size` ids now has."""
    found: dict[Series, Stored] = {}
    moves = []
    for id_, series, activity, live in stored:
        if met := found.get(name := series.respelt()):
            moves.append((id_, met[0]))
            id_, activity, live = met[0], _together(met[2], activity), met[3] or live
        found[name] = id_, name, activity, live
    if not moves:
        return found.values(), None
    new_ids = np.arange(size)
    new_ids[[old for old, _ in moves]] = [new for _, new in moves]
    return found.values(), new_ids


def _together(one: Activity, other: Activity) -> Activity:
    """They are complete only from where both are."""
    froms = [each.complete_from or {} for each in (one, other)]
    arrival_ms = max(one.arrival_ms, other.arrival_ms)
    return Activity(
        arrival_ms,
        min(one.earliest_ms, other.earliest_ms),
        max(one.latest_ms, other.latest_ms),
        one.recent_events(arrival_ms) + other.recent_events(arrival_ms),
        {key: max(each.get(key, 0) for each in froms) for key in froms[0] | froms[1]} or None,
    )
