"""How a running monitor answers: scrapes under full load, the delay from produce to gauge, and its cost when idle."""

import re
import statistics
import time

from confluent_kafka import Producer

from benchmarks import workload
from benchmarks.contenders import scrape
from benchmarks.measure import STREAMEVAL, Child, new_parser, print_table
from tests.support.topics import client_config, free_port


class Monitor(Child):
    def __init__(self, topic, *options):
        self.address = f"127.0.0.1:{free_port()}"
        inputs = ["--brokers", topic.brokers, "--topic", topic.name, "--group", topic.new_group()]
        super().__init__([STREAMEVAL, "run", *inputs, "--listen", self.address, *topic.workload.options, *options])
        self.page = ""

    def look(self):
        """Seconds that a scrape took."""
        if self.poll() is not None:
            raise self.failure("streameval has stopped")
        began = time.perf_counter()
        self.page = scrape(self.address)
        return time.perf_counter() - began

    def health(self, name):
        found = re.search(rf"\nstreameval_{name} (.*)", self.page[-20_000:])
        return float(found[1]) if found else 0

    def wait_for(self, records, pause_s=0.5):
        while self.look() and not (self.health("records_total") >= records and self.health("caught_up")):
            time.sleep(pause_s)


def percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"{1000 * cuts[49]:,.0f} ms median, {1000 * cuts[98]:,.0f} ms at p99, of {len(seconds)}"


def idle_share(monitor):
    time.sleep(6)
    began, cpu_s = time.monotonic(), monitor.cpu_s()
    time.sleep(20)
    return f"{(monitor.cpu_s() - cpu_s) / (time.monotonic() - began):.1%} of a core"


def under_load(topic):
    with Monitor(topic, "--max-series", "100000") as monitor:
        scrapes_s, sweeps_s = [], set()
        while monitor.health("consumed_records_total") < len(topic.cells):
            took_s = monitor.look()
            if monitor.health("series"):
                scrapes_s.append(took_s)
                sweeps_s.add(monitor.health("sweep_duration_seconds"))
            time.sleep(0.1)
        monitor.wait_for(len(topic.cells))
        yield f"scrape of {len(monitor.page) / 1e6:.0f} MB, during ingest", percentiles(scrapes_s)
        yield (
            "sweep and render, during ingest",
            f"{statistics.median(sweeps_s):.1f} s median, {max(sweeps_s):.1f} s most",
        )
        yield "idle", f"{idle_share(monitor)}, {monitor.peak_mib():,.0f} MiB at most"


def at_ease(topic):
    with Monitor(topic) as monitor:
        monitor.wait_for(len(topic.cells))
        yield "idle", f"{idle_share(monitor)}, {monitor.peak_mib():.0f} MiB at most"
    with Monitor(topic, "--flush-interval", "100ms", "--sweep-interval", "100ms") as monitor:
        monitor.wait_for(len(topic.cells))
        producer, delays_s = Producer({**client_config(topic.brokers), "linger.ms": 0}), []
        for sent in range(1, 101):
            time.sleep(sent % 7 / 50)  # so as not to keep step with the intervals
            began = time.perf_counter()
            producer.produce(topic.name, b'{"score":0.5,"label":1,"model":"champion","region":"zone-0"}')
            monitor.wait_for(len(topic.cells) + sent, pause_s=0.01)
            delays_s.append(time.perf_counter() - began)
        producer.flush()
        yield "produce to gauge, intervals of 100 ms", percentiles(delays_s)


def main(argv):
    parser = new_parser(__name__, __doc__, ["at-ease", "under-load"])
    workload.add_options(parser, events=40_000_000)
    parser.add_argument("--series", type=int, default=1000, help="under load")
    args = parser.parse_args(argv)
    cases = {"at-ease": (16, 100_000, at_ease), "under-load": (args.series, args.events, under_load)}
    rows = []
    with workload.broker(args.brokers) as brokers:
        for series, events, case in (cases[name] for name in args.only):
            with workload.filled_topic(brokers, workload.Workload(regions=series // 2 - 1), events) as topic:
                rows += [[f"{series:,} series: {what}", found] for what, found in case(topic)]
    print_table(["case", "result"], rows)
