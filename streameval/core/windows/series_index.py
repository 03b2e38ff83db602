"""Which series are stored, and which of those are live.

A stored series has an id and counts every event until it is dropped. Only live series are exported, and the limit is
on them. When they fill it, a newcomer takes the place of one that has left every window or is far less active; the
one that gives way stays stored. A newcomer that finds no place is refused.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.windows.series import OVERFLOW, Series
from streameval.units import DAY

Position = dict[int, int]  # The next offset of each input partition, by `admission.partition_key`.

_HALF_LIFE_MS = DAY
_ESTABLISHED = 10  # Recent events. A name with fewer may be junk, such as a request id in the wrong field.
_STORED_PER_LIVE = 25  # With so many stored, names that are not established get only places that are free.
_MOST_CANDIDATES = 20_000
_MODELS = ""  # In place of a segment field, since a model's total has none.


@dataclass(slots=True)
class Activity:
    arrival_ms: int  # When its last event arrived.
    earliest_ms: int  # No event that it has counted is earlier than this,
    latest_ms: int  # nor later than this.
    events: float = 0.0  # As of `arrival_ms`, with each counting half as much for every day since it arrived.
    complete_from: Position | None = None  # Events before this may have been refused or dropped.

    def recent_events(self, now_ms: int) -> float:
        return float(self.events * 0.5 ** (max(now_ms - self.arrival_ms, 0) / _HALF_LIFE_MS))

    def add(self, events: int, earliest_ms: int, latest_ms: int, now_ms: int) -> None:
        self.events = self.recent_events(now_ms) + max(events, 0)
        self.arrival_ms = max(self.arrival_ms, now_ms)
        self.earliest_ms, self.latest_ms = min(self.earliest_ms, earliest_ms), max(self.latest_ms, latest_ms)


class Offer(NamedTuple):
    """What one delta brings for one series."""

    series: Series
    events: int
    earliest_ms: int
    latest_ms: int


class Moment(NamedTuple):
    now_ms: int
    oldest_window_ms: int  # Where the longest window starts.
    idle_ms: int  # A series is no longer exported once nothing has arrived for this long.
    removed: Collection[str] = ()  # Breakdowns that are no longer counted. Their places are free for the taking.

    def is_idle(self, activity: Activity) -> bool:
        return self.now_ms - activity.arrival_ms >= self.idle_ms

    def is_retired(self, activity: Activity) -> bool:
        return activity.latest_ms < self.oldest_window_ms or self.is_idle(activity)


class SeriesIndex:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.names: dict[int, Series] = {}
        self.activity: dict[int, Activity] = {}
        self.refusals = 0  # How often the limit has turned a series away.
        self.last_exclusion: Position | None = None  # How far the input was counted at the last refusal or drop.
        self._ids: dict[Series, int] = {}
        self._free_from = 0  # No lower id is free.
        self._live: dict[str, set[int]] = defaultdict(set, {_MODELS: set()})  # By segment field.
        self._segments_of: dict[int, set[int]] = defaultdict(set)  # By the id of the model's total.
        self._candidates: dict[Series, Activity] = {}  # Refused so far, but gathering a claim.
        self._least_active: dict[str, list[tuple[float, int]]] | None = None  # Heaps, made when first needed.

    def id_of(self, series: Series) -> int:
        return self._ids.get(series, -1)

    def is_live(self, id_: int) -> bool:
        """An overflow value needs no place of its own: its model's place includes one for each segment field."""
        series = self.names[id_]
        if series.value == OVERFLOW:
            return self.id_of(series.total) in self._live[_MODELS]
        return id_ in self._live[series.segment]

    def live_ids(self) -> list[int]:
        overflow = (self.id_of(self.names[id_]._replace(segment=field, value=OVERFLOW))
                    for id_ in self._live[_MODELS] for field in self._live if field)  # fmt: skip
        return sorted({id_ for ids in (*self._live.values(), overflow) for id_ in ids} - {-1})

    def restore(self, stored: Iterable[tuple[int, Series, Activity, bool]]) -> None:
        """Fill an empty index with each series' id, name, activity, and whether it is live."""
        for id_, series, activity, live in sorted(stored, key=lambda each: bool(each[1].segment)):
            self._store(series, activity, id_)
            if live and series.value != OVERFLOW:
                self._live[series.segment].add(id_)
        if self._places() > self.limit:  # It has been lowered.
            for id_ in sorted(
                self.live_ids(), key=lambda id_: (not self.names[id_].segment, self.activity[id_].events)
            ):
                if self._places() > self.limit:
                    self._unseat(id_)

    def admit(self, offers: Sequence[Offer], moment: Moment, position: Position) -> Ints:
        """The id that each series counts under: its own, its overflow value's, or -1. `position` is after them."""
        self._least_active = None
        newcomers = []
        for series, events, earliest_ms, latest_ms in offers:
            live = self._live[series.segment]
            if (id_ := self._ids.get(series)) is not None:
                activity = self.activity[id_]
            elif events > 0 and series.value != OVERFLOW:
                activity = self._candidates.pop(series, Activity(moment.now_ms, earliest_ms, latest_ms))
                activity.earliest_ms = earliest_ms
            else:
                continue
            activity.add(events, earliest_ms, latest_ms, moment.now_ms)
            if id_ not in live and series.value != OVERFLOW:
                newcomers.append(
                    (moment.is_retired(activity), bool(series.segment), -activity.events, series, activity)
                )
        refusals = self.refusals
        for *_, series, activity in sorted(newcomers, key=lambda newcomer: newcomer[:3]):
            self._consider(series, activity, moment)
        ids = [self._ids[o.series] if o.series in self._ids else self._overflow_id(o, moment) for o in offers]
        if self.refusals > refusals:
            self.last_exclusion = position
            self._forget_weak_candidates()
        return np.array(ids, np.int64)

    def drop(self, unwanted: Callable[[Series], bool], position: Position) -> list[int]:
        ids = [id_ for id_, series in self.names.items() if unwanted(series)]
        for id_ in ids:
            series = self.names[id_]
            self._live[series.segment].discard(id_)
            self._segments_of[self.id_of(series.total)].discard(id_)
        for id_ in ids:
            del self._ids[self.names.pop(id_)], self.activity[id_]
        self._free_from, self.last_exclusion = 0, position
        return ids

    def _consider(self, series: Series, activity: Activity, moment: Moment) -> None:
        """Make the series live, or only store it, or refuse it."""
        has_spare_storage = len(self.names) < _STORED_PER_LIVE * self.limit or activity.events >= _ESTABLISHED
        may_store = series in self._ids or has_spare_storage
        model_id = self.id_of(series.total)
        if series.segment and model_id < 0:
            return  # Its model has been refused.
        may_be_live = not series.segment or model_id in self._live[_MODELS]
        if moment.is_retired(activity):  # As in a backlog. It is in no window, so it needs no place.
            live, stored = may_be_live and self._has_room(series), may_store
        else:
            live, stored = may_be_live and self._find_place(series, activity, moment, may_store), False
        if (live or stored) and series not in self._ids:
            self._store(series, replace(activity, complete_from=self.last_exclusion))
        if live:
            self._live[series.segment].add(self._ids[series])
            if self._least_active is not None:
                heapq.heappush(self._least_active[series.segment], (activity.events, self._ids[series]))
        elif series not in self._ids:
            self.refusals += 1
            self._candidates[series] = activity

    def _find_place(self, series: Series, activity: Activity, moment: Moment, may_displace: bool) -> bool:
        if not self._has_room(series) and self._least_active is None:
            self._least_active = self._retire_and_rank(moment)
        if self._has_room(series):
            return True
        wanted = self._places() - self._cost(series.segment)
        while may_displace and (victim := self._victim(series, activity, moment)) is not None:
            self._unseat(victim)
            if self._places() <= wanted or self._has_room(series):
                return True
        return False

    def _retire_and_rank(self, moment: Moment) -> dict[str, list[tuple[float, int]]]:
        for field, ids in self._live.items():
            for id_ in [id_ for id_ in ids if field in moment.removed or moment.is_retired(self.activity[id_])]:
                self._unseat(id_)
        return {
            field: sorted((self.activity[id_].recent_events(moment.now_ms), id_) for id_ in ids)
            for field, ids in self._live.items()
        }

    def _victim(self, series: Series, activity: Activity, moment: Moment) -> int | None:
        """The least active series that must give way to this one. Each field has a right to an equal share."""
        assert self._least_active is not None
        share = self.limit / len(self._live)
        model = self.activity.get(self.id_of(series.total), activity)
        has_a_right = self._places_of(series.segment) < share and model.recent_events(moment.now_ms) >= _ESTABLISHED
        found = []
        for field, heap in self._least_active.items():
            while heap and heap[0][1] not in self._live[field]:
                heapq.heappop(heap)
            if not heap:
                continue
            events = heap[0][0]
            junk, over_share = events < _ESTABLISHED, self._places_of(field) > share
            if series.segment and field == _MODELS and not junk:
                continue
            outweighed = activity.events > 2 * events and (junk or over_share or field == series.segment)
            if outweighed or (has_a_right and over_share and (junk or activity.events >= _ESTABLISHED)):
                found.append(heap[0])
        return min(found)[1] if found else None

    def _unseat(self, id_: int) -> None:
        for each in (id_, *self._segments_of.get(id_, ())):
            self._live[self.names[each].segment].discard(each)

    def _has_room(self, series: Series) -> bool:
        """Segment values leave a tenth free, so that a new model does not have to wait for a place."""
        most = self.limit - self.limit // 10 if series.segment else self.limit
        return self._places() + self._cost(series.segment) <= most

    def _cost(self, field: str) -> int:
        return len(self._live) if field == _MODELS else 1

    def _places_of(self, field: str) -> int:
        return len(self._live[field]) * self._cost(field)

    def _places(self) -> int:
        return sum(map(self._places_of, self._live))

    def _overflow_id(self, offer: Offer, moment: Moment) -> int:
        if offer.series.total not in self._ids:
            return -1
        overflow = offer.series.overflow
        if offer.events > 0 and overflow not in self._ids:
            self._store(overflow, Activity(moment.now_ms, offer.earliest_ms, offer.latest_ms, 0, self.last_exclusion))
        if overflow in self._ids:
            self.activity[self._ids[overflow]].add(*offer[1:], moment.now_ms)
        return self.id_of(overflow)

    def _store(self, series: Series, activity: Activity, id_: int | None = None) -> None:
        if id_ is None:
            id_ = self._free_from = next(free for free in count(self._free_from) if free not in self.names)
        self._ids[series], self.names[id_], self.activity[id_] = id_, series, activity
        self._live.setdefault(series.segment, set())
        if series.segment:
            self._segments_of[self.id_of(series.total)].add(id_)

    def _forget_weak_candidates(self) -> None:
        if len(self._candidates) > _MOST_CANDIDATES:
            strongest = heapq.nlargest(_MOST_CANDIDATES // 2, self._candidates.items(), lambda item: item[1].events)
            self._candidates = dict(strongest)
