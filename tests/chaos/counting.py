"""A monitor on a topic of plain events, some of them bad and some of them weeks late."""

import collections
import json
import math
import time

from tests.chaos import tally
from tests.chaos.scenario import Miscounted, Scenario
from tests.kafka.tally import BAD, THRESHOLDS, in_rows, in_scrape
from tests.support.topics import create_topic

PARTITIONS = 4
BURST_RECORDS = 100_000
# A counter is then flushing, and an aggregator snapshotting, for a good part of the time. The short window
# makes panes roll up, so that snapshots have tombstones.
BUSY = ["--flush-interval", "200ms", "--snapshot-interval", "1s", "--sweep-interval", "500ms", "--jobs", "1"]
WINDOWS = ["--window", "10s", "--window", "24h"]
DAY_MS = 86_400_000


class Counting(Scenario):
    def __init__(self, brokers, random, options=BUSY + WINDOWS, days_late=(2, 9, 60)):
        super().__init__(brokers, random)
        self.topic = create_topic(brokers, PARTITIONS, name=f"{self.group}-input")
        self.arguments["run"] = ["--topic", self.topic, "--group", self.group, *tally.OPTIONS, *options]
        self.compacted += [f"{self.group}-snapshots", f"{self.group}-history"]
        self._past_days = [int(time.time() * 1000) // DAY_MS - days for days in days_late]
        self._days = {}  # Of the payloads that are late.
        # Payloads are used again and again, which makes millions cheap to produce and to tally.
        self._meanings = dict(self._draw() for _ in range(5000))
        self._payloads = [*self._meanings, *list(BAD.values()) * 25]
        self._meanings |= {payload: reason for reason, payload in BAD.items()}
        self._sent = collections.Counter()

    def _draw(self):
        choice = self.random.choice
        score = choice([self.random.random(), self.random.random(), choice(THRESHOLDS)])
        event = tally.Event(choice("ab"), choice("abc"), choice([0, 0, 1, None]), score, choice(tally.WEIGHTS))
        if not self._past_days or self.random.random() < 0.9:
            return json.dumps(event._asdict()).encode(), event
        # Four times a day make a few panes of each width.
        time_ms = (day := choice(self._past_days)) * DAY_MS + self.random.randrange(0, DAY_MS, DAY_MS // 4)
        self._days[payload := json.dumps(event._asdict() | {"timestamp": time_ms}).encode()] = day
        return payload, event

    def produce(self):
        self._send_plain(PARTITIONS)

    def burst(self):
        self._send_plain(BURST_RECORDS)

    def _send_plain(self, count):
        payloads = self.random.choices(self._payloads, k=count)
        self._sent.update(payloads)
        for number, payload in enumerate(payloads):
            self.producer.produce(self.topic, payload, partition=number % PARTITIONS)

    def progress(self, command):
        aggregated = self.committed(f"{self.group}-aggregator", f"{self.group}-deltas", 1)
        return self.committed(self.group, self.topic, PARTITIONS) | aggregated

    def check(self, replicas):
        return self.compare(replicas["run"], collections.Counter(), 0)

    def compare(self, monitors, other_events, other_records):
        """The monitor's results against the plain events, and any that it has from another topic."""
        exporting = [(each, scrape) for each in monitors if (scrape := each.scrape()).value("aggregator")]
        assert len(exporting) == 1, f"{len(exporting)} replicas export results"
        ((aggregator, scrape),), records = exporting, self._sent.total() + other_records
        if (surplus := scrape.total("records_total") - records) > 0:
            raise Miscounted(f"{surplus:.0f} records too many are counted")
        assert surplus == 0, f"{-surplus:.0f} records are not counted"

        rejects = collections.Counter({(None, None, reason): self._sent[payload] for reason, payload in BAD.items()})
        by_day = collections.defaultdict(collections.Counter, {None: collections.Counter(other_events)})
        for payload, times in self._sent.items():
            if payload not in BAD.values():
                by_day[self._days.get(payload)][self._meanings[payload]] += times
        everything = sum(by_day.values(), collections.Counter())
        for window, events in (("24h", by_day[None]), ("all", everything)):
            counts, losses = tally.expected(events)
            _require(window, in_scrape(scrape, window), tally.log_losses(scrape, window), counts + rejects, losses)
        summary = f"{records:,} records, all {len(counts)} counts and {len(losses)} log losses exact, 0 lost, 0 doubled"
        if scrape.value("history_bytes") is None:  # The first release.
            return summary

        periods = {"from=70d": everything}
        periods |= {f"from={_date(day)}&to={_date(day + 1)}": by_day[day] for day in self._past_days}
        for period, events in periods.items():
            status, body = aggregator.get(f"/api/results?{period}")
            if status == 404:
                raise Miscounted(f"history has lost a period: {body}")
            assert status == 200, body
            rows = list(map(json.loads, body.splitlines()))
            found = {(row["group"]["model"], (row["segment"] or {}).get("region")): row["log_loss"] for row in rows}
            _require(period, in_rows(rows), found, *tally.expected(events))
        return f"{summary}; likewise in {len(periods)} periods of history"


def _require(where, found, found_losses, counts, losses):
    assert found == +counts, f"in {where}, too high: {dict(found - counts)}; too low: {dict(counts - found)}"
    for series, loss in losses.items():
        same = math.isclose(found_losses.get(series) or math.nan, loss, rel_tol=1e-9)
        assert same, f"in {where}, the log loss of {series} is {found_losses.get(series)}, not {loss}"


def _date(day):
    return time.strftime("%Y-%m-%d", time.gmtime(day * DAY_MS // 1000))
