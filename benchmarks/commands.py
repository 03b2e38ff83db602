"""Every command that ends by itself, from start to exit, on a tiny and a large input."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workload
from benchmarks.live import Monitor
from benchmarks.measure import (
    STREAMEVAL,
    add_against,
    interleave,
    new_parser,
    print_table,
    spread,
    time_command,
    with_revision,
)


def timings(brokers, events, regions, args, directory):
    shape = workload.Workload(regions=regions)
    with workload.filled_topic(brokers, shape, events) as topic:
        with Monitor(topic) as monitor:
            monitor.wait_for(len(topic.cells))
            monitor.terminate()
            monitor.wait()
        ids, file = np.arange(events), directory / "events.jsonl"
        file.write_bytes(
            b"\n".join(workload.generate(shape, ids, ids + 1_700_000_000_000, np.random.default_rng(0))[0])
        )
        of_topic = ["--brokers", brokers, "--topic", topic.name, *shape.options]
        of_group = ["--brokers", brokers, "--group", monitor.args[monitor.args.index("--group") + 1]]
        commands = {
            "--help": ["--help"],
            "check": ["check", *of_topic],
            "query": ["query", *of_group],
            "replay": ["replay", *of_topic],
            "evaluate, JSON Lines": ["evaluate", file, *shape.options],
            "evaluate --report": ["evaluate", file, *shape.options, "--report", directory / "report.html"],
        }
        cases = {name: functools.partial(wall_s, command) for name, command in commands.items()}
        cases = with_revision(cases, args.against)
        return {name: spread(seconds, ".2f") for name, seconds in interleave(cases, args.runs).items()}


def wall_s(command):
    return time_command([STREAMEVAL, *command]).wall_s


def main(argv):
    parser = new_parser(__name__, __doc__)
    workload.add_options(parser, events=2_000_000)
    add_against(parser)
    args = parser.parse_args(argv)
    with workload.broker(args.brokers) as brokers, tempfile.TemporaryDirectory() as directory:
        tiny, large = (timings(brokers, *size, args, Path(directory)) for size in ((1000, 1), (args.events, 499)))
    header = ["command", "1,000 events, 4 series: s", f"{args.events:,} events, 1,000 series: s"]
    print_table(header, [[name, tiny[name], large[name]] for name in tiny])
