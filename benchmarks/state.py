"""The aggregator on a simulated clock: how its state levels off, restores, sweeps and absorbs deltas.

Each case runs in a process of its own, so that its peak memory is its own. Kafka is left out: a dictionary
stands for the compacted topic.
"""

import json
import pickle
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Failed, new_parser, print_table, time_command
from streameval import planning
from streameval.config import Config
from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.kafka.source import Source
from streameval.monitor import snapshots
from streameval.monitor.formats import ENTRY, Counts, Ledger, Manifest
from streameval.monitor.state import GroupState
from streameval.outputs.prometheus import gauges
from streameval.units import DAY, HOUR, MINUTE, SECOND

CONFIG = Config.of({"segment": ["region"], "max_series": ["100000"]})
SOURCE = Source({}, {})
START_MS = 20_000 * DAY


class Traffic:
    """Two models with enough regions to make `series`. One event in a hundred is up to two days late."""

    def __init__(self, series):
        self.rng, self.regions = np.random.default_rng(0), [f"zone-{n}" for n in range(series // 2 - 1)]
        self.schedule, self.events = planning.schedule(CONFIG.results), 0

    def counts(self, size, now_ms, period_ms):
        rng, self.events = self.rng, self.events + size
        labels = (rng.random(size) < 0.2).astype(np.uint8)
        scores = 1 / (1 + np.exp(1 - 1.5 * labels - rng.normal(size=size)))
        ages_ms = rng.integers(period_ms, size=size)
        ages_ms[: size // 100] = rng.integers(2 * DAY, size=size // 100)
        by = {"model": Coded(rng.integers(2, size=size), ["champion", "challenger"])}
        segments = {"region": Coded(rng.integers(len(self.regions), size=size), self.regions)}
        counter = DeltaBuilder(partial(self.schedule.place, now_ms=now_ms))
        counter.add(Batch(scores, labels, now_ms - ages_ms, by=by, segments=segments))
        return Counts(SOURCE, [], now_ms, size).holding(counter.flush())


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def sweep(panes, now_ms, events):
    """CPU seconds to advance, sweep and render from nothing cached."""
    began = time.process_time()
    rows = Reporter(planning.gauge_plan(CONFIG.results)).rows(list(panes.views(now_ms)))
    gauges.render(rows)
    took_s = time.process_time() - began
    totals = [row.values for row in rows if row.window == "all" and not row.series.segment]
    if sum(values["positives"] + values["negatives"] for values in totals) != events:
        raise Failed("the state lost or doubled events")
    return took_s


def month(series, per_hour, path, days):
    """A delta comes each hour and a snapshot every six; in the last hour, both come every five minutes."""
    traffic, panes, writer, topic = Traffic(series), planning.live_panes(CONFIG.results), snapshots.SnapshotWriter(), {}
    now_ms, levels = START_MS, {}
    for step_ms in [HOUR] * (24 * days - 1) + [5 * MINUTE] * 12:
        now_ms += step_ms
        panes.apply(traffic.counts(per_hour * step_ms // HOUR, now_ms, step_ms).delta(), now_ms)
        if now_ms % (6 * HOUR) and step_ms == HOUR:
            continue
        panes.advance(now_ms)
        topic |= writer.changes(Manifest(now_ms, "", 0, Ledger(), {}, writer.capture(panes)))
        writer.committed()
        topic = {key: value for key, value in topic.items() if value is not None}
        if (day := (now_ms - START_MS) / DAY) in (2, 10, 20, days):
            sweep(panes, now_ms, traffic.events)
            levels[int(day)] = [peak_mib(), sum(map(len, topic.values())) / 2**20, len(topic)]
    Path(path).write_bytes(pickle.dumps((topic, now_ms, traffic.events)))
    return levels


def restore(series, path):
    topic, now_ms, events = pickle.loads(Path(path).read_bytes())
    began, panes = time.process_time(), planning.live_panes(CONFIG.results)
    snapshots.restore(snapshots.manifest_in(topic), topic, panes)
    sweep(panes, now_ms, events)
    restore_s, traffic = time.process_time() - began, Traffic(series)
    sweeps_s = []
    for at_ms in range(now_ms + 5 * SECOND, now_ms + 30 * SECOND, 5 * SECOND):
        panes.apply(traffic.counts(50_000, at_ms, 5 * SECOND).delta(), at_ms)
        sweeps_s.append(sweep(panes, at_ms, events + traffic.events))
    return restore_s, statistics.median(sweeps_s), peak_mib()


def absorb(series, per_delta, total):
    """Counters at full speed flush once a second; the aggregator sweeps after `total` events."""
    traffic, state, now_ms = Traffic(series), GroupState(planning.live_panes(CONFIG.results)), time.time_ns() // 10**6
    records = [ENTRY.seal(traffic.counts(per_delta, now_ms - n * SECOND, SECOND)) for n in range(5)]
    began, events = time.process_time(), 0
    for number in range(total // per_delta):
        state.apply(ENTRY.unseal(records[number % len(records)]))
        events += per_delta
    sweep(state.panes, now_ms, events)
    return events / (time.process_time() - began), len(records[0]) / per_delta


def in_child(case, *arguments):
    return json.loads(time_command([sys.executable, "-m", __name__, case.__name__, json.dumps(arguments)]).stdout)


def main(argv):
    parser = new_parser(__name__, __doc__)
    parser.add_argument("--per-hour", type=int, default=100_000, help="events in each simulated hour")
    parser.add_argument("--days", type=int, default=30, help="that are simulated")
    parser.add_argument("--series", type=int, nargs="+", default=[16, 1000], help="of each case")
    parser.add_argument("--absorbed", type=int, default=100_000_000, help="events that are taken in at full speed")
    args = parser.parse_args(argv)
    levels, restores, rates = [], [], []
    for series in args.series:
        with tempfile.NamedTemporaryFile() as saved:
            for day, (mib, stored_mib, keys) in in_child(month, series, args.per_hour, saved.name, args.days).items():
                levels.append([f"{series:,}", day, f"{mib:,.0f}", f"{stored_mib:.1f}", f"{keys:,}"])
            restore_s, sweep_s, mib = in_child(restore, series, saved.name)
        restores.append([f"{series:,}", f"{restore_s:.2f}", f"{sweep_s:.2f}", f"{mib:,.0f}"])
        rate, delta_bytes = in_child(absorb, series, 500_000, args.absorbed)
        rates.append([f"{series:,}", f"{rate / 1e6:.1f}", f"{delta_bytes:.2f}"])
    print(f"{args.days} days of {args.per_hour:,} events an hour, default windows. Times are CPU seconds.\n")
    print_table(["series", "day", "peak MiB", "snapshot MiB", "live keys"], levels)
    print()
    print_table(["series", "restore and first sweep, s", "later sweep and render, s", "peak MiB"], restores)
    print()
    print_table(["series", "million events/s absorbed", "delta bytes per event"], rates)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
