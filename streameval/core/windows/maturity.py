"""Whether a period's labels are still coming. Every output takes that judgement from here.

Labels seldom come in a fair order: a chargeback comes long before the silence that clears a payment. So the metrics of
such a period are biased, and no interval shows it. Two things can give it away:

- A known wait for labels, a join's or --delay, that has not passed yet.
- The counts: the newest periods have fewer labels than the older ones, or only positives have a label at all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from math import log
from typing import NamedTuple

from streameval.core.histogram.keys import PAIRS, SUBKEY_MASK, SUMS, TARGETS, UNLABELLED
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model

_NOTABLE_SHARE = 0.02  # Of a period's labels. Fewer than this cannot move its metrics by much.
_USUAL_SHARE = 0.95  # Of the older periods' label coverage.
_BEYOND_CHANCE = 10.83  # The 99.9th percentile of χ² with one degree of freedom.
_ENOUGH_LABELS = 50  # To show that the coverage is as usual.


class Counts(NamedTuple):
    """Events by class."""

    negatives: int = 0
    positives: int = 0
    unlabelled: int = 0

    @classmethod
    def of(cls, histogram: SparseHistogram) -> Counts:
        subkeys, counts = histogram.keys & SUBKEY_MASK, histogram.counts
        labelled_end, events_end = subkeys.searchsorted([UNLABELLED, SUMS]).tolist()
        # With several classes, none is the negative one whose absence would be telling.
        binary = subkeys.searchsorted(TARGETS) == subkeys.searchsorted(PAIRS)
        positives = int(counts[:labelled_end] @ (subkeys[:labelled_end] & 1)) if binary else 0
        return cls(int(counts[:labelled_end].sum()) - positives, positives, int(counts[labelled_end:events_end].sum()))

    @property
    def labelled(self) -> int:
        return self.negatives + self.positives

    @property
    def events(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def lacks_labels(self) -> bool:
        return self.unlabelled > _NOTABLE_SHARE * self.events

    @property
    def only_positives(self) -> bool:
        """As where a label is a chargeback or a click, and the other events wait to become negatives."""
        return self.positives > 0 and self.unlabelled > 0 and self.negatives <= 0

    def plus(self, other: Counts, sign: int = 1) -> Counts:
        return Counts(*(own + sign * others for own, others in zip(self, other, strict=True)))


Profile = Mapping[Span, Counts]  # One model's events, in periods that do not overlap.


class Waits(NamedTuple):
    """What is known of how long labels take. A wait of 0 is unknown."""

    now_ms: int
    read_ms: int  # The labels that had come by this moment are in. A file may be as old as its newest event.
    delay_ms: int = 0  # The user's word.
    join_ms: int = 0  # The horizon of a join that then turns its unlabelled events negative.


class Maturity:
    def __init__(self, profiles: Callable[[], Mapping[Model, Profile]], waits: Waits) -> None:
        """The profiles are asked for only if some events have no label."""
        self._profiles, self._waits = cache(profiles), waits
        self._missing: dict[Model, list[tuple[Span, float]]] = {}

    def marked(self, view: View, span: Span) -> View:
        """The view of this span, with the models whose labels are still coming."""
        return view._replace(pending=frozenset(m for m, own in _totals(view).items() if self.is_pending(m, span, own)))

    def is_pending(self, model: Model, span: Span, counts: Counts) -> bool:
        """`counts` are the model's events in the span."""
        now_ms, read_ms, delay_ms, join_ms = self._waits
        if counts.events <= 0:
            return False
        if not counts.lacks_labels:
            # Where an event is written only once it has its label, nothing but the clock can tell.
            return _share(span, within=Span(now_ms - delay_ms, now_ms)) > _NOTABLE_SHARE
        if not counts.labelled and span.start_ms == EVER.start_ms:  # It has never had a label.
            return False
        profile = self._profiles().get(model) or {EVER: counts}  # Its events may have no times.
        if wait_ms := max(delay_ms, join_ms):
            end_ms = max(profile).end_ms if span.end_ms == EVER.end_ms else span.end_ms
            if end_ms > now_ms - wait_ms:
                return True
            if end_ms <= read_ms - wait_ms and not counts.only_positives:
                return False
        if model not in self._missing:
            self._missing[model] = list(_missing_labels(profile))
        missing = sum(labels * _share(period, within=span) for period, labels in self._missing[model])
        return missing > _NOTABLE_SHARE * (counts.labelled + missing)


def mark_nested(views: Sequence[View], waits: Waits) -> list[View]:
    """For live windows, which end together: what one holds beyond the next shorter one is an older period."""
    profiles: dict[Model, dict[Span, Counts]] = defaultdict(dict)
    ordered = sorted(views, key=lambda view: view.span or EVER, reverse=True)
    totals = [_totals(view) for view in ordered]
    shorter: dict[Model, Counts] = {}
    end_ms = next((view.span.end_ms for view in ordered if view.span), waits.now_ms)
    end_of_all_ms = max(end_ms, waits.now_ms)
    for view, counts in zip(ordered, totals, strict=True):
        period = Span((view.span or EVER).start_ms, end_ms)
        for model, own in counts.items():
            profiles[model][period] = own.plus(shorter.get(model, Counts()), -1)
        shorter, end_ms = counts, period.start_ms
    maturity = Maturity(lambda: profiles, waits)
    pending: dict[str, frozenset[Model]] = {}
    inside: frozenset[Model] = frozenset()
    for view, counts in zip(ordered, totals, strict=True):
        span = view.span or Span(EVER.start_ms, end_of_all_ms)
        found = {model for model, own in counts.items() if maturity.is_pending(model, span, own)}
        if not view.span:  # Labels that are missing from the longest window may be missing far beyond it.
            found |= {model for model in inside if counts[model].lacks_labels}
        inside = pending[view.window] = frozenset(found)
    return [view._replace(pending=pending[view.window]) for view in views]


def _totals(view: View) -> dict[Model, Counts]:
    return {series.model: Counts.of(cells) for series, cells in view.histograms.items() if not series.segment}


def _missing_labels(profile: Profile) -> Iterator[tuple[Span, float]]:
    """How many each period lacks, from the newest back to where the coverage is as usual.

    A gap further back than that is an outage or a change of sampling, and no sign of labels to come.
    """
    older = reduce(Counts.plus, profile.values(), Counts())
    if older.only_positives:
        yield from ((period, counts.unlabelled) for period, counts in profile.items())
        return
    periods, newer = [], Counts()  # Short periods are pooled until they tell.
    for period in sorted(profile, reverse=True):
        periods.append(period)
        newer, older = newer.plus(profile[period]), older.plus(profile[period], -1)
        if older.labelled <= 0:
            return
        usual = older.labelled / older.events
        if newer.labelled >= _USUAL_SHARE * usual * newer.events:
            if usual * newer.events >= _ENOUGH_LABELS:
                return
        elif _differ(newer, older):
            yield from ((each, max(usual * profile[each].events - profile[each].labelled, 0)) for each in periods)
            periods, newer = [], Counts()


def _differ(newer: Counts, older: Counts) -> bool:
    """In label coverage, by the likelihood-ratio test. Where none was ever missing, a few events are enough."""
    if not older.unlabelled and newer.lacks_labels and newer.unlabelled >= newer.labelled:
        return True
    return 2 * (_log_likelihood(newer) + _log_likelihood(older) - _log_likelihood(newer.plus(older))) > _BEYOND_CHANCE


def _log_likelihood(counts: Counts) -> float:
    parts = [part for part in (counts.labelled, counts.unlabelled) if part > 0]
    return sum(part * log(part / sum(parts)) for part in parts)


def _share(span: Span, within: Span) -> float:
    overlap_ms = min(span.end_ms, within.end_ms) - max(span.start_ms, within.start_ms)
    return overlap_ms / (span.end_ms - span.start_ms) if overlap_ms > 0 else 0
