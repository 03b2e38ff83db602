"""A fleet of quiet monitors: its memory and processor time, and how long they wait while one other has a backlog."""

import contextlib
import json
import re
import tempfile
import time
from pathlib import Path

from confluent_kafka import Producer

from benchmarks import workload
from benchmarks.contenders import scrape
from benchmarks.measure import STREAMEVAL, Child, new_parser, print_table
from tests.support.topics import DIRECT, client_config, create_topic, free_port, unique, wait_for

SCRAPE_INTERVAL_S = 15


class Fleet(Child):
    """A monitor for each of `quiet`, which are topics that it can send events to, and one for `busy`."""

    def __init__(self, brokers, quiet, directory, busy=None):
        self.address, self.sent = f"127.0.0.1:{free_port()}", dict.fromkeys(quiet, 0)
        self._producer = Producer(client_config(brokers))
        tables = [f'[[monitor]]\ngroup = "{topic}"\ntopic = "{topic}"\n' for topic in [*quiet, *filter(None, [busy])]]
        path = Path(directory, "fleet.toml")
        path.write_text(f'brokers = "{brokers}"\nsegment = "region"\n' + "".join(tables))
        super().__init__([STREAMEVAL, "run", "--config", path, "--listen", self.address])

    def send_to_each(self):
        for topic, n in self.sent.items():
            event = {"score": n * 0.618 % 1, "label": n % 3 == 0, "model": "ab"[n % 2], "region": n % 7}
            self._producer.produce(topic, json.dumps(event))
            self.sent[topic] += 1
        self._producer.flush()

    def records(self):
        """By monitor, the records that its results cover."""
        with DIRECT.open(f"http://{self.address}/api/monitors") as answer:
            return {entry["name"]: entry.get("records_total") for entry in json.load(answer)}

    def wait_for_results(self):
        wait_for(lambda: self.sent.items() <= self.records().items(), 120, interval=0.25)

    def cost(self, seconds, each_second):
        began, cpu_s = time.monotonic(), self.cpu_s()
        for second in range(seconds):
            each_second()
            if second % SCRAPE_INTERVAL_S == 0:
                scrape(self.address)
            time.sleep(max(began + second + 1 - time.monotonic(), 0))
        share = (self.cpu_s() - cpu_s) / (time.monotonic() - began)
        threads = sum(map(int, re.findall(r"Threads:\s*(\d+)", "".join(self._family("status")))))
        return f"{share:.1%} of a core, {self.peak_mib():.0f} MiB at most, {threads} threads"


def quiet_costs(fleet, seconds):
    for _ in range(100):
        fleet.send_to_each()
    fleet.wait_for_results()
    time.sleep(10)
    yield "no traffic", fleet.cost(seconds, lambda: None)
    yield "an event a second each", fleet.cost(seconds, fleet.send_to_each)
    fleet.wait_for_results()


def delays_beside_backlog(fleet, busy):
    fleet.send_to_each()
    fleet.wait_for_results()
    delays_s = []
    while (fleet.records()[busy.name] or 0) < len(busy.cells):
        began = time.monotonic()
        fleet.send_to_each()
        fleet.wait_for_results()
        delays_s.append(time.monotonic() - began)
    found = f"{max(delays_s):.1f} s at most, of {len(delays_s)}" if delays_s else "it was over too soon; add --events"
    yield "produce to gauge, beside one with a backlog", found


def main(argv):
    parser = new_parser(__name__, __doc__, ["quiet", "backlog"])
    workload.add_options(parser, events=40_000_000)
    parser.add_argument("--monitors", type=int, default=15, help="quiet monitors")
    parser.add_argument("--seconds", type=int, default=60, help="how long each cost is measured")
    args, rows = parser.parse_args(argv), []
    for case in args.only:
        with workload.broker(args.brokers) as brokers, contextlib.ExitStack() as stack:
            directory, prefix = stack.enter_context(tempfile.TemporaryDirectory()), unique("bench")
            stack.callback(workload.delete_topics, brokers, prefix)
            quiet = [create_topic(brokers, 3, name=f"{prefix}-{n}") for n in range(args.monitors)]
            if case == "quiet":
                rows += quiet_costs(stack.enter_context(Fleet(brokers, quiet, directory)), args.seconds)
            else:
                busy = stack.enter_context(workload.filled_topic(brokers, workload.Workload(), args.events))
                rows += delays_beside_backlog(stack.enter_context(Fleet(brokers, quiet, directory, busy.name)), busy)
    print_table([f"{args.monitors} monitors", "result"], rows)
