"""A report with many series and daily steps: its size, and how soon it responds in Chromium."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright

from benchmarks.measure import new_parser, print_table, time_command
from streameval.units import DAY
from tests.page.conftest import FLAGS
from tests.page.pages import content_of, scored, sigmoid

SEGMENTS = 99  # With its total, a model has 100 series.
START_MS = 20_089 * DAY  # 2025-01-01


def period(first, end):
    return f"choose({{period: [{START_MS + first * DAY}, {START_MS + end * DAY}]}})"


ACTIONS = {
    "open": "",
    "move the threshold": "choose({threshold: 0.3})",
    "choose another model": "choose({model: resolve().models.at(-1).model})",
    "choose its worst segment": "choose({segment: worstFirst(resolve().segments, 'all')[0].segment})",
    "go back to the total": "choose({segment: ''})",
    "click a day": period(3, 4),
    "drag across 30 days": period(30, 60),
    "compare with the 30 before": "choose({compare: 'previous'})",
}


def write_events(path, args):
    models, size = np.arange(args.series // 100), args.series // 100 * SEGMENTS * args.events
    names = {
        "model": np.char.add("model-", models.repeat(SEGMENTS * args.events).astype(str)),
        "shop": np.char.add("shop-", (np.arange(size) % SEGMENTS).astype(str)),
    }

    def day(number):
        logits, labels = scored(size, base_rate=0.3, seed=number)
        times_ms = np.full(size, START_MS + number * DAY)
        return pa.table({**names, "score": sigmoid(logits), "label": labels, "timestamp": times_ms})

    with pq.ParquetWriter(path, day(0).schema) as writer:
        for number in range(args.days):
            writer.write_table(day(number))


def responses(report):
    """By action, the CPU seconds of the page's own thread until all is drawn."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        page.set_default_timeout(300_000)
        session, before_s = page.context.new_cdp_session(page), 0
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(report.as_uri())
        for name, script in ACTIONS.items():
            page.evaluate(script or "0")
            page.wait_for_function("() => !main.ariaBusy && !fetching", polling=200)
            figures = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
            yield name, figures["TaskDuration"] - before_s
            before_s = figures["TaskDuration"]


def main(argv):
    parser = new_parser(__name__, __doc__)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--events", type=int, default=20, help="of each segment on each day")
    parser.add_argument("--report", type=Path, help="where to keep it")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as directory:
        events, report = Path(directory, "events.parquet"), (args.report or Path(directory, "report.html")).absolute()
        write_events(events, args)
        options = ["--segment", "shop", "--step", "1d", "--max-series", 2 * args.series, "--show", "findings"]
        made = time_command([sys.executable, "-m", "streameval", "evaluate", events, *options, "--report", report])
        size = report.stat().st_size / 1e6
        series = content_of(report.read_bytes())["series"]
        lines, charts, tallies = (sum(key in each for each in series) for key in ("tracks", "packed_details", "tally"))
        print(f"{len(series):,} series and {args.days} steps: {size:.1f} MB, made in {made.cpu_s:.0f} CPU seconds.")
        print(f"{lines:,} have a line over time, {charts + 1:,} all charts, and {tallies:,} any period.\n")
        print_table(["action", "CPU seconds"], [[name, f"{seconds:.2f}"] for name, seconds in responses(report)])
