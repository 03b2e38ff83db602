"""A month of one model's events, a minute at a time, and the tables that a sweep would make of its windows.

Every event is drawn. Scores take 20 values, so that the histograms of a thousand series fit in one array.
"""

from collections import defaultdict
from statistics import NormalDist

import numpy as np

from streameval.core.findings import readings
from streameval.core.windows.maturity import Counts, Maturity, Waits
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Series
from streameval.units import MINUTE

HOUR, DAY = 60, 1440  # All times here are minutes since a Monday's midnight.
WINDOWS = {"5m": (5, 1), "1h": (HOUR, 5), "24h": (DAY, HOUR)}  # Each has a length, and a width of pane.
RELEASE = 10 * HOUR  # A new version takes all the traffic at this time of every day.
RATE, BASE_RATE, AUC = 50, 0.1, 0.9  # On average.
BROKEN = ("country", "br")

_COUNTRIES = ["br", *(f"c{number}" for number in range(1, 20))]
_DEVICES = {"phone": 0.6, "desktop": 0.25, "tablet": 0.1, "tv": 0.04, "other": 0.01}
_BINS, _BIN_WIDTH, _LOWEST = 20, 0.3, -2.1
_NEVER = 1 << 30
_FLAGGED_FROM = 12  # The threshold's bin.


def separation(auc):
    """Between unit normals this far apart, the AUC is as given."""
    return 2**0.5 * NormalDist().inv_cdf(auc)


def version_at(minute):
    return (minute - RELEASE) // DAY + 1


def _zipf(count):
    return (shares := 1 / np.arange(1, count + 1)) / shares.sum()


class Traffic:
    def __init__(self, seed, segments):
        self.rng, self.now = np.random.default_rng(seed), 0
        self.fault = None  # Then "country" or "total".
        merchants = segments - len(_COUNTRIES) - len(_DEVICES)
        breakdowns = {
            "country": (_COUNTRIES, [0.05, *0.95 * _zipf(len(_COUNTRIES) - 1)]),
            "device": (list(_DEVICES), list(_DEVICES.values())),
            "merchant": ([f"m{number}" for number in range(merchants)], _zipf(merchants)),
        }
        self._names, self._lots = [("", "")], []
        for field, (values, shares) in breakdowns.items():
            rows = np.arange(len(self._names), len(self._names) + len(values))
            self._lots.append(rows.repeat(np.rint(np.multiply(shares, 100_000)).astype(int)))
            self._names += [(field, value) for value in values]
        self._broken = self._names.index(BROKEN)
        self._ease = self.rng.normal(0, 0.1, len(self._names))  # Each segment has a level of its own.
        self._ease[self._broken] = 0
        self._mean_ease = sum(self._ease[lots].mean() for lots in self._lots)
        self._version_aucs = defaultdict(lambda: self.rng.normal(0, 0.004))
        shape = (2 * _BINS + 1, len(self._names))  # Negatives and positives by bin, and then all events.
        self._panes = {width: np.zeros((length // width + 2, *shape), np.float32) for length, width in WINDOWS.values()}
        self._later = np.zeros((5, 0), np.int32)  # Labels: when each comes, its event's time, and its three cells.
        self._coming, self._sorted_until = [], 0
        self._rosters = {}
        signals, gap = _LOWEST + _BIN_WIDTH * (np.arange(_BINS) + 0.5), separation(AUC)
        self._scores = (1 / (1 + np.exp(gap * gap / 2 - gap * signals) * (1 / BASE_RATE - 1))).astype(np.float32)

    @property
    def _daytime(self):
        return -np.cos(2 * np.pi * (self.now - 3 * HOUR) / DAY)

    @property
    def _is_weekend(self):
        return self.now // DAY % 7 >= 5

    @property
    def rate(self):
        return RATE * (1 + 0.5 * self._daytime) * (0.75 if self._is_weekend else 1.1)

    def pass_minute(self):
        rng, size = self.rng, self.rng.poisson(60 * self.rate)
        rows = np.array([lots.take(rng.integers(len(lots), size=size)) for lots in self._lots])
        positive = rng.random(size) < BASE_RATE * (1 - 0.2 * self._daytime)
        auc = AUC + 0.015 * self._daytime + (-0.015 if self._is_weekend else 0.006)
        auc += self._version_aucs[version_at(self.now)] - 0.05 * (self.fault == "total")
        gaps = separation(auc) + self._ease.take(rows).sum(axis=0) - self._mean_ease
        if self.fault == "country":
            gaps[rows[0] == self._broken] = separation(0.51)
        bins = ((rng.normal(size=size) + positive * gaps - _LOWEST) / _BIN_WIDTH).clip(0, _BINS - 1).astype(int)
        events = np.bincount(rows.ravel(), minlength=len(self._names))
        for width, panes in self._panes.items():
            pane = panes[self.now // width % len(panes)]
            if self.now % width == 0:
                pane[:] = 0
            pane[-1] += events
        self._await_labels(positive, (bins + positive * _BINS) * len(self._names) + rows)
        self.now += 1

    def _await_labels(self, positive, cells):
        """A positive's takes a minute on average, and a negative's two. But a tenth take hours, and 2% never come."""
        lots = self.rng.random(len(positive))
        waits = self.rng.exponential(np.where(lots < 0.1, 3 * HOUR, 2 - positive)) + self.rng.random(len(lots))
        comes = np.where(lots < 0.98, self.now + waits, _NEVER)
        labels = np.vstack([comes, np.full(len(lots), self.now), cells], dtype=np.int32, casting="unsafe")
        self._coming.append(labels)

    def _take_labels(self):
        """Count those that have come."""
        waiting = np.hstack(self._coming)
        if self.now >= self._sorted_until:  # The slow ones are set aside, since they would take most of the run.
            self._sorted_until, waiting = self.now + HOUR, np.hstack([waiting, self._later])
            self._later = waiting.compress((self._sorted_until <= waiting[0]) & (waiting[0] < _NEVER), axis=1)
            waiting = waiting.compress(waiting[0] < self._sorted_until, axis=1)
        due = waiting[0] < self.now
        self._coming = [waiting.compress(~due, axis=1)]
        come = waiting.compress(due, axis=1)
        for width, panes in self._panes.items():
            numbers = come[1] // width
            kept = numbers > (self.now - 1) // width - len(panes)
            places = (come[2:] + numbers % len(panes) * panes[0].size).compress(kept, axis=1)
            np.add.at(panes.reshape(-1), places.ravel(), np.float32(1))

    def windows(self):
        """As a live monitor has them: those of today's version and of yesterday's."""
        self._take_labels()
        versions = range(version_at(self.now - 1) - 1, version_at(self.now - 1) + 1)
        spans = {name: ((self.now - length) // width * width, self.now) for name, (length, width) in WINDOWS.items()}
        counts = {name: self._summed(*spans[name], WINDOWS[name][1], versions) for name in WINDOWS}
        pending = _pending(counts, spans, self.now)
        return [self._read(name, spans[name], versions, counts[name], pending[name]) for name in WINDOWS]

    def period(self, start, width):
        """One pane, with the labels that the last windows had."""
        versions = range(version_at(start), version_at(start) + 1)
        counts = self._summed(start, start + width, width, versions)
        return self._read("", (start, start + width), versions, counts, 0)

    def _summed(self, start, end, width, versions):
        """By version, and then as in a pane."""
        panes = self._panes[width]
        counts = np.zeros((len(versions), *panes.shape[1:]), np.float32)
        for minute in range(max(start, 0), end, width):
            if version_at(minute) in versions:
                counts[version_at(minute) - versions.start] += panes[minute // width % len(panes)]
        counts[..., 0] = counts[..., 1 : 1 + len(_COUNTRIES)].sum(axis=2)
        return counts

    @np.errstate(all="ignore")
    def _read(self, window, span, versions, counts, pending):
        if versions not in self._rosters:
            models = [(("model", "fraud"), ("version", str(version))) for version in versions]
            self._rosters[versions] = readings.Roster([Series(model, *n) for model in models for n in self._names])
        pending, counts = np.repeat(pending, len(self._names)), np.hstack(counts)
        negatives, positives, events = counts[:_BINS], counts[_BINS:-1], counts[-1]
        n, p = negatives.sum(axis=0), positives.sum(axis=0)
        under = np.tri(_BINS, dtype=np.float32) - np.eye(_BINS, dtype=np.float32) / 2
        outranked, outranking = under @ negatives / n, under.T @ positives / p
        auc = (positives * outranked).sum(axis=0) / p
        variance = ((positives * outranked**2).sum(axis=0) / p - auc**2) / (p - 1)  # DeLong's.
        variance += ((negatives * outranking**2).sum(axis=0) / n - auc**2) / (n - 1)
        predicted = self._scores @ (positives + negatives)
        fields = {
            "positives": p, "negatives": n, "unlabelled": events - p - n, "effective_positives": p,
            "effective_negatives": n, "roc_auc": auc, "roc_auc_stderr": np.sqrt(variance), "roc_auc_error_bound": 0 * p,
            "base_rate": p / (p + n), "predicted_over_observed": predicted / p,
            "mean_score": predicted / (p + n), "labels_pending": pending,
        }  # fmt: skip
        columns = [fields.get(name, np.full(len(p), np.nan)) for name in readings.FIELDS]
        columns += [np.full(len(p), self._scores[_FLAGGED_FROM]), positives[_FLAGGED_FROM:].sum(axis=0) / p]
        return readings.of_table(np.array(columns, float).T, self._rosters[versions], window, _in_ms(*span))


def _in_ms(start, end):
    return Span(start * MINUTE, end * MINUTE)


def _pending(counts, spans, now):
    """By window and version, as the product's own `Maturity` has it."""
    totals, profiles, end = {}, defaultdict(dict), now
    for name, (start, _) in spans.items():
        by_class = np.add.reduceat(counts[name][..., 0], [0, _BINS, 2 * _BINS], axis=1).astype(int).tolist()
        shorter = next(reversed(totals.values()), [Counts()] * len(by_class))
        totals[name] = [Counts(n, p, events - n - p) for n, p, events in by_class]
        for version, own in enumerate(totals[name]):
            profiles[version][_in_ms(start, end)] = own.plus(shorter[version], -1)
        end = start
    maturity = Maturity(lambda: profiles, Waits(now * MINUTE, now * MINUTE))
    return {
        name: [maturity.is_pending(version, _in_ms(*spans[name]), own) for version, own in enumerate(totals[name])]
        for name in spans
    }
