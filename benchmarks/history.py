"""400 days of history on a simulated clock and a real broker: what it costs the aggregator, and how fast it answers.

The days are counted in child processes, once with history and once with --history 0. Then `streameval run` takes
the group over, as after a failover, and answers requests. Counts are verified.
"""

import functools
import json
import statistics
import sys
import time
from urllib.error import URLError

import numpy as np
from msgspec import structs

from benchmarks import workload
from benchmarks.contenders import run_streameval
from benchmarks.live import Monitor
from benchmarks.measure import STREAMEVAL, Failed, interleave, new_parser, print_table, progress, time_command
from benchmarks.replay import replay
from benchmarks.state import peak_mib
from streameval import planning
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import Reporter
from streameval.kafka.cluster import Cluster
from streameval.kafka.source import Binding
from streameval.outputs.prometheus import gauges
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.history.simulated import Simulated
from tests.support.topics import DIRECT, create_topic, unique

OPTIONS = {"segment": ["region"]}
LATE_SHARE, LATE_MS = 0.001, 60 * DAY


def simulate(brokers, topic, series, per_hour, first_ms, clock_ms, end_ms, history, commits):
    """Count the events from `first_ms` to `end_ms`. Those before `clock_ms` are a backlog, which is quicker."""
    config = Config.of({"brokers": [brokers], **OPTIONS})
    source = Binding(Cluster(config.connection).topics([topic]), config.monitor.stored_mapping, topic, "").source
    group = Simulated(brokers, clock_ms, source, f"{topic}-group", history=[history], **OPTIONS)
    rng, regions = np.random.default_rng(first_ms), [f"zone-{n}" for n in range(series // 2 - 1)]
    reporter, sweeps_s, busy_s, at_ms = Reporter(planning.gauge_plan(config.results)), [], 0.0, first_ms
    while at_ms < end_ms:
        # A delta for each day of a backlog, then for each hour; in the last hour, for every five minutes.
        length_ms = DAY if at_ms + DAY <= clock_ms else HOUR if at_ms + HOUR < end_ms else 5 * MINUTE
        size, at_ms = per_hour * length_ms // HOUR, at_ms + length_ms
        group.now_ms = max(at_ms, clock_ms)
        labels = (rng.random(size) < 0.2).astype(np.uint8)
        scores = 1 / (1 + np.exp(1 - 1.5 * labels - rng.normal(size=size)))
        times_ms = at_ms - length_ms + np.arange(size) * length_ms // size
        late = int(size * LATE_SHARE) if at_ms > clock_ms else 0
        times_ms[:late] -= rng.integers(LATE_MS, size=late)
        by = {"model": Coded(np.arange(size) % 2, workload.MODELS)}
        segments = {"region": Coded(rng.integers(len(regions), size=size), regions)}
        counts = structs.replace(group.counts(Batch(scores, labels, times_ms, by=by, segments=segments)), ranges=[])
        del labels, scores, times_ms, by, segments

        began_s = time.process_time()
        group.apply(counts, stored=False)
        crowded = group.state.history and group.state.history.crowded
        if crowded or length_ms < HOUR or (length_ms == HOUR and at_ms % (6 * HOUR) == 0) or at_ms >= end_ms:
            if length_ms < HOUR:
                swept_s = time.process_time()
                gauges.render(reporter.rows(group.state.panes.views(at_ms)))
                sweeps_s.append(time.process_time() - swept_s)
            group.snapshot(commits=commits)
        busy_s += time.process_time() - began_s
    stored = group.state.history.root.size if group.state.history else 0
    return {"mib": peak_mib(), "sweep_s": statistics.median(sweeps_s or [0]), "busy_s": busy_s, "bytes": stored}


def in_child(*arguments):
    found = json.loads(time_command([sys.executable, "-m", __name__, json.dumps(arguments)]).stdout)
    progress(f"{arguments[2:]}: {found}")
    return found


class Successor(Monitor):
    """A replica that takes over the simulated group."""

    def __init__(self, brokers, topic, *options):
        began_s = time.perf_counter()
        super().__init__(_Input(brokers, topic), *options)
        while not self._exports():
            time.sleep(0.02)
        self.took_s, self.took_cpu_s = time.perf_counter() - began_s, self.cpu_s()

    def _exports(self):
        try:
            with DIRECT.open(f"http://{self.address}/healthz", timeout=60) as response:
                return json.load(response)["aggregator"]
        except URLError:
            if self.poll() is not None:
                raise self.failure("streameval has stopped") from None
            return False

    def results(self, query):
        """The rows, the seconds that they took, and the replica's CPU seconds."""
        began_s, cpu_s = time.perf_counter(), self.cpu_s()
        with DIRECT.open(f"http://{self.address}/api/results?{query}", timeout=600) as response:
            body = response.read()
        return list(map(json.loads, body.splitlines())), time.perf_counter() - began_s, self.cpu_s() - cpu_s

    def leave(self):
        """Cleanly, so that the next one does not wait for its session to end."""
        self.terminate()
        self.wait()


class _Input:
    def __init__(self, brokers, name):
        self.brokers, self.name, self.workload = brokers, name, workload.Workload()

    def new_group(self):
        return f"{self.name}-group"


def failover(brokers, topic, history):
    with Successor(brokers, topic, "--history", history) as replica:
        figures = replica.took_s, replica.took_cpu_s, replica.peak_mib()
        replica.leave()
    return figures


def questions(brokers, topic, series, args, end_ms):
    """Rows of a table: each question's seconds from the API and from `query`, and the events that it covers."""
    today_ms, days = end_ms // DAY * DAY, min(args.days - 1, 365)
    hour_ms = today_ms - min(days, 10) * DAY
    asked = {
        f"one model's daily AUC for {days} days": (
            {"from": today_ms - days * DAY, "to": today_ms},
            {"step": "1d", "model": "champion", "segment": ""},
            (days, days * 24 * args.per_hour // 2),
        ),
        "all results of one past hour": ({"from": hour_ms, "to": hour_ms + HOUR}, {}, (series, args.per_hour)),
    }
    with Successor(brokers, topic) as replica:
        for name, (span, more, (row_count, events)) in asked.items():
            given = {key: format_instant(ms) for key, ms in span.items()} | more
            runs = [replica.results("&".join(map("=".join, given.items()))) for _ in range(args.runs)]
            rows = runs[0][0]
            counted = sum(row["positives"] + row["negatives"] for row in rows if not row["segment"])
            # At a low rate a few series have no event in an hour, and late events move between days.
            if not 0.95 * row_count < len(rows) <= row_count or abs(counted / events - 1) > 2 * LATE_SHARE:
                raise Failed(f"{name} gave {len(rows)} rows of {counted:,} events, not {row_count} of {events:,}")
            options = [f"--{k}={v}" if k in ("from", "to", "step") else f"--match={k}={v}" for k, v in given.items()]
            command = [STREAMEVAL, "query", "--brokers", brokers, "--group", f"{topic}-group", "--format", "json"]
            query = time_command([*command, *options])
            if len(query.stdout.splitlines()) != len(rows):
                raise Failed(f"query did not give {name}")
            yield name, *(statistics.median(run[n] for run in runs) for n in (1, 2)), query.wall_s, query.cpu_s
        replica.leave()


def aged_group(brokers, series, args):
    """Rows of the tables of costs and of answers."""
    topic = create_topic(brokers, name=unique("bench"))
    end_ms, history = now_ms() // HOUR * HOUR, "400d"
    first_ms = end_ms // DAY * DAY - args.days * DAY
    clock_ms = max(end_ms // DAY * DAY - args.clock_days * DAY, first_ms)
    common = brokers, topic, series, args.per_hour
    try:
        in_child(*common, first_ms, clock_ms, clock_ms, history, True)
        # The run without history stores nothing, so that both begin from the same state.
        without = in_child(*common, clock_ms, clock_ms, end_ms, "0", False)
        with_ = in_child(*common, clock_ms, clock_ms, end_ms, history, True)
        takeovers = interleave({h: functools.partial(failover, brokers, topic, h) for h in ("0", history)}, args.runs)
        answers = list(questions(brokers, topic, series, args, end_ms))
    finally:
        workload.delete_topics(brokers, topic)
    pairs = {
        "aggregator's peak MiB as the days pass": (without["mib"], with_["mib"]),
        "sweep and render, CPU s": (without["sweep_s"], with_["sweep_s"]),
        "all of the aggregator's work, CPU s": (without["busy_s"], with_["busy_s"]),
    }
    for n, name in enumerate(("start to gauges, s", "start to gauges, CPU s", "replica's MiB by then")):
        pairs[name] = tuple(statistics.median(run[n] for run in runs) for runs in takeovers.values())
    costs = [[f"{series:,} series: {name}", f"{a:,.2f}", f"{b:,.2f}", f"{b / a:.2f}"] for name, (a, b) in pairs.items()]
    costs.append([f"{series:,} series: MiB of history", "-", f"{with_['bytes'] / 2**20:,.1f}", "-"])
    return costs, [[f"{series:,} series: {name}", *seconds] for name, *seconds in answers]


def rates(brokers, args):
    """Events a second of `replay`, and rows for live ingest with and without history."""
    with workload.filled_topic(brokers, workload.Workload(), args.events) as topic:
        took_s = replay(topic, "--step", "1d", "--format", "json", "--output", "/dev/null").wall_s
        cases = {h: functools.partial(run_streameval, topic, options=["--history", h]) for h in ("0", "400d")}
        without, with_ = (
            statistics.median(r.events_per_s for r in runs) for runs in interleave(cases, args.runs).values()
        )
    return len(topic.cells) / took_s, [
        "live ingest, events/s",
        f"{without:,.0f}",
        f"{with_:,.0f}",
        f"{with_ / without:.2f}",
    ]


def main(argv):
    parser = new_parser(__name__, __doc__)
    workload.add_options(parser, events=20_000_000)
    parser.add_argument("--series", type=int, nargs="*", default=[16, 1000], help="of each simulated group")
    parser.add_argument("--per-hour", type=int, default=100_000, help="events in each simulated hour")
    parser.add_argument("--days", type=int, default=400, help="of history")
    parser.add_argument("--clock-days", type=int, default=40, help="the last days, in which the clock runs")
    args = parser.parse_args(argv)
    costs, answers, replay_s = [], [], None
    with workload.broker(args.brokers) as brokers:
        for series in args.series:
            more_costs, more_answers = aged_group(brokers, series, args)
            costs, answers = costs + more_costs, answers + more_answers
        if args.events:
            rate, ingest = rates(brokers, args)
            costs.append(ingest)
            replay_s = min(args.days - 1, 365) * 24 * args.per_hour / rate
    print(f"{args.days} days of {args.per_hour:,} events an hour; the clock ran for the last {args.clock_days}.\n")
    print_table(["", "--history 0", "--history 400d", "ratio"], costs)
    print()
    print_table(
        ["", "API, s", "API, CPU s", "query, s", "query, CPU s"],
        [[name, *(f"{each:.2f}" for each in seconds)] for name, *seconds in answers],
    )
    if replay_s:
        print(
            f"\n`replay` read {args.events:,} events at {rate:,.0f}/s, so those days would take it {replay_s:,.0f} s."
        )


if __name__ == "__main__":
    print(json.dumps(simulate(*json.loads(sys.argv[1]))))
