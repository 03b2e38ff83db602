"""`streameval replay` over 30 days and 16 series: beside live ingest, and as a backfill. Counts are verified."""

import collections
import functools
import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import workload
from benchmarks.contenders import run_streameval
from benchmarks.measure import (
    STREAMEVAL,
    Child,
    Failed,
    add_against,
    interleave,
    new_parser,
    print_table,
    spread,
    with_revision,
)
from streameval import planning
from streameval.config import Config
from streameval.core.metrics.rows import Reporter
from streameval.events.reader import Reader
from streameval.offline.panes import PastPanes
from streameval.outputs.prometheus import openmetrics, samples
from streameval.units import DAY, MINUTE


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float
    samples: int = 0


def replay(topic, *options):
    """The whole command, start-up included. Memory is the most that its processes held, added up."""
    command = [STREAMEVAL, "replay", "--brokers", topic.brokers, "--topic", topic.name, *topic.workload.options]
    began_s, cpu_s, peak_mib = time.perf_counter(), 0, 0
    with Child([*command, *options]) as child:
        while child.poll() is None:
            cpu_s, peak_mib = max(cpu_s, child.cpu_s()), max(peak_mib, child.peak_mib())
            time.sleep(0.1)
        if child.returncode:
            raise child.failure("replay failed")
    return Run(time.perf_counter() - began_s, cpu_s, peak_mib)


def daily(topic, directory, *options):
    output = directory / "daily.json"
    run = replay(topic, "--step", "1d", "--output", output, *options)
    counts = collections.Counter()
    for row in map(json.loads, output.read_text().splitlines()):
        for label in () if row["segment"] else ("positive", "negative"):
            counts[f"{row['group']['model']} {label}"] += row[f"{label}s"]
    if counts != topic.tally():
        raise Failed(f"replay counted {counts}, not {topic.tally()}")
    return run


def backfill(topic, directory):
    output = directory / "backfill.om"
    run = replay(topic, "--step", "5m", "--output", output)
    count = events = 0
    with output.open("rb") as file:
        for line in file:
            count += line.startswith(b"streameval_")
            if line.startswith(b"streameval_events{") and b'window="5m"' in line:
                events += float(line.split()[-2])
    if events != len(topic.cells):
        raise Failed(f"the 5m windows hold {events:,.0f} events, not {len(topic.cells):,}")
    return run._replace(samples=count)


def encoding_rate(steps=1000):
    """Samples a second from finished rows to OpenMetrics text: the output stage without the sweeps."""
    config = Config.of({"segment": ["region"], "step": ["5m"], "format": ["openmetrics"]})
    ids = np.arange(20_000)
    payloads, _ = workload.generate(workload.Workload(), ids, 20_000 * DAY + ids, np.random.default_rng(0))
    with PastPanes(config.period) as panes:
        builder = panes.steps.builder()
        builder.add(Reader(config.input).read_payloads(payloads, 20_000 * DAY)[0])
        panes.apply(builder.flush())
        rows = Reporter(planning.gauge_plan(config.results)).rows(next(panes.views()))
    catalogue, began_s = samples.Catalogue(()), time.perf_counter()
    scrapes = (catalogue.scrape(20_000 * DAY + step * 5 * MINUTE, rows) for step in range(steps))
    collections.deque(openmetrics.lines(scrapes, catalogue), maxlen=0)
    return steps * len(catalogue.scrape(0, rows).ids) / (time.perf_counter() - began_s)


def main(argv):
    parser = new_parser(__name__, __doc__, ["live", "daily", "daily-one-job", "backfill"])
    workload.add_options(parser, events=20_000_000)
    parser.add_argument("--days", type=float, default=30, help="that the events are spread over")
    add_against(parser)
    args = parser.parse_args(argv)

    with (
        workload.broker(args.brokers) as brokers,
        # A day late, so that the last step has ended.
        workload.filled_topic(
            brokers, workload.Workload(late_ms=DAY, span_ms=round(args.days * DAY)), args.events
        ) as topic,
        tempfile.TemporaryDirectory() as directory,
    ):
        cases = {
            "live": functools.partial(run_streameval, topic),
            "daily": functools.partial(daily, topic, Path(directory)),
            "daily-one-job": functools.partial(daily, topic, Path(directory), "--jobs", "1"),
        }
        cases = {name: case for name, case in cases.items() if name in args.only}
        results = interleave(with_revision(cases, args.against), args.runs)
        if "backfill" in args.only:  # once, as it takes minutes
            cases = {"backfill": functools.partial(backfill, topic, Path(directory))}
            results |= interleave(with_revision(cases, args.against), 1)

    events, lines = len(topic.cells), []
    for name, runs in results.items():
        rates = [run.events_per_s if name.startswith("live") else events / run.wall_s for run in runs]
        seconds = ["-", "-"]
        if not name.startswith("live"):
            seconds = [spread((getattr(run, kind) for run in runs), ".1f") for kind in ("wall_s", "cpu_s")]
        output = f"{runs[0].samples / runs[0].wall_s:,.0f}" if name.startswith("backfill") else "-"
        lines.append([name, *seconds, spread(round(r, -3) for r in rates), output, spread(r.peak_mib for r in runs)])
    print(f"{events:,} events over {args.days:g} days. `live` is in steady state; the others are whole commands.\n")
    print_table(["case", "seconds", "CPU s", "events/s", "samples/s", "peak MiB"], lines)
    print(f"\nFrom finished rows to OpenMetrics: {spread(encoding_rate() for _ in range(args.runs))} samples/s")
