"""A judge that is shown just what a script expects, without noise. All times are minutes since a Monday's midnight."""

from collections import defaultdict
from itertools import product

import msgspec

from streameval import planning
from streameval.config import Config
from streameval.core.findings import readings
from streameval.core.metrics.rows import Row
from streameval.core.windows.schedule import NEVER, Span
from streameval.core.windows.series import Series
from streameval.monitor import stored_findings
from streameval.monitor.formats import NO_FINDINGS, StoredFindings
from streameval.monitor.recalling import hours_for
from streameval.units import MINUTE, format_duration

HOUR, DAY = 60, 1440
NOON = 29 * DAY + 12 * HOUR
MODEL = (("model", "fraud"),)
COUNTRIES, DEVICES = {"us": 0.6, "de": 0.35, "br": 0.05}, {"phone": 0.7, "tv": 0.3}
USUAL = {"rate": 200, "auc": 0.9, "recall": 0.6, "coverage": 1, "base_rate": 0.1, "ratio": 1}


def fault(since=NOON, until=float("inf"), where=None, **changes):
    """A script: what differs from `USUAL` at a minute, in a country."""
    return lambda minute, country: changes if since <= minute < until and where in (None, country) else {}


class Scripted:
    def __init__(self, *scripts, now=NOON, born=0, windows=(5, HOUR), limits=(), warm=15, kept=NO_FINDINGS):
        """It has history from `born`, and has looked for `warm` minutes."""
        self._scripts, self._windows, self._born, self.now = scripts, windows, born, now - warm
        self._results = Config.of({"limit": list(limits), "window": [f"{each}m" for each in windows]}).results
        self.judge, self._read = planning.judge(self._results, live=True), set()
        stored_findings.resume(self.judge, kept, self._results)
        self.seen = {}  # Every finding so far.
        for start in range(max(self.now // 5 * 5 - HOUR, born), self.now - 4, 5):
            self.judge.past.learn(self._readings(start, start + 5))
        self.run(warm, 5)

    def run(self, minutes, every=5):
        for _ in range(minutes // every):
            self.now += every
            hours = {hour for length in self._windows for hour in hours_for(_in_ms(self.now - length, self.now))}
            for start in sorted({hour.start_ms // MINUTE for hour in hours} - self._read):
                self._read.add(start)
                if self._born <= start < self.now - 2 * HOUR:
                    self.judge.past.learn(self._readings(start, start + HOUR))
            if self.now % 5 == 0:
                self.judge.past.learn(self._readings(self.now - max(every, 5), self.now))
            self.judge.look(
                [self._readings(self.now - n, self.now, format_duration(n * MINUTE)) for n in self._windows]
            )
            self.seen |= {(found.lead.series, found.since_ms): found for found in self.judge.findings}
        return self

    def taken_over(self, after=0, **options):
        """Another judge, with nothing of this one's but what a snapshot holds."""
        data = msgspec.msgpack.encode(stored_findings.capture(self.judge, self._results))
        options = {"now": self.now + after, "born": self._born, "windows": self._windows, "warm": 0} | options
        return Scripted(*self._scripts, kept=msgspec.msgpack.decode(data, type=StoredFindings), **options)

    @property
    def found(self):
        return [(found.lead.kind.name, found.lead.series.value) for found in self.judge.findings]

    def _readings(self, start, end, window=""):
        sums, marks = defaultdict(lambda: defaultdict(float)), {}
        step = 1 if window == "5m" else 5 if window == "1h" else min(end - start, HOUR)
        for minute, country in product(range(max(start, self._born), end, step), COUNTRIES):
            own = USUAL | {k: v for script in self._scripts for k, v in script(minute, country).items()}
            marks = {name: own.get(name) for name in ("partial", "psi", "difference", "estimate")}
            if window and minute >= self.now - own.get("wait", 0):
                own |= own["early"]
                marks["pending"] = 1
            events = own["rate"] * 60 * step * COUNTRIES[country]
            positives = events * own["coverage"] * own["base_rate"]
            parts = {"events": events, "labelled": events * own["coverage"], "positives": positives}
            parts |= {name: positives * own[name] for name in ("auc", "recall", "ratio")}
            names = [(("", ""), 1), (("country", country), 1), *((("device", d), s) for d, s in DEVICES.items())]
            for name, share in names:
                for part, amount in parts.items():
                    sums[Series(own.get("model", MODEL), *name)][part] += share * amount
        rows = [_row(series, own, marks) for series, own in sorted(sums.items())]
        return readings.of_rows(rows, window, _in_ms(start, end), 1)


def _row(series, sums, marks):
    positives, labelled = sums["positives"], sums["labelled"]
    auc, recall, ratio = (sums[name] / positives if positives else None for name in ("auc", "recall", "ratio"))
    found = {
        "positives": positives, "negatives": labelled - positives, "unlabelled": sums["events"] - labelled,
        "effective_positives": positives, "effective_negatives": labelled - positives, "roc_auc": auc,
        "roc_auc_error_bound": 0, "base_rate": positives / labelled if labelled else None, "mean_score": 0.1,
        "predicted_over_observed": ratio, "labels_pending": marks.get("pending", 0), "drift_events": sums["events"],
        "score_psi": marks["psi"], "estimated_roc_auc": marks["estimate"], "roc_auc_difference": marks["difference"],
        "roc_auc_difference_high": marks["difference"] and marks["difference"] + 0.01,
    }  # fmt: skip
    complete = NEVER if marks["partial"] == series.segment else None
    return Row(series, "", None, found, [{"threshold": 0.5, "recall": recall}], {}, complete=complete)


def _in_ms(start, end):
    return Span(start * MINUTE, end * MINUTE)
