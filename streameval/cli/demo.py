"""streameval demo"""

import logging
import sys
import threading
import time
from contextlib import ExitStack

from rich.live import Live
from rich.text import Text

from streameval import simulation
from streameval.cli.parser import DEMO_DEFAULTS
from streameval.clock import Timer
from streameval.config import Config
from streameval.fleet.hosted import HostedMonitor
from streameval.fleet.routes import FleetRoutes
from streameval.monitor import judging
from streameval.monitor.publisher import Publication
from streameval.monitor.replica import Replica
from streameval.outputs import findings
from streameval.outputs.tables.text import quality
from streameval.service.http import Server
from streameval.service.threads import stop_event
from streameval.service.workers import Workers
from streameval.simulation import EmbeddedBroker, EmbeddedCluster
from streameval.units import SECOND

_TOPIC, _NAME = "scores", "demo"
_DEFAULTS = {
    "topic": [_TOPIC],
    "score": simulation.SCORES,
    "segment": ["country"],
    "champion": ["model=champion"],
    **DEMO_DEFAULTS,
    # The embedded broker keeps only its newest records, so a group that had lost its lease could not be restored.
    "read_only": ["true"],
}


def main(config: Config) -> None:
    logging.getLogger("streameval").setLevel(logging.WARNING)
    logging.getLogger(judging.__name__).setLevel(logging.ERROR)  # The display has the findings.
    stop, server = stop_event(config.duration), Server(config.listen)
    broker, workers = EmbeddedBroker(), Workers()
    config = config.with_defaults({"brokers": [broker.address], **_DEFAULTS})
    cluster = EmbeddedCluster(config.connection)
    broker.create_topic(_TOPIC)
    with cluster.explained("starting"):
        replica = Replica(config.monitor, cluster, workers)
    model, country = simulation.DEGRADING
    print(
        f"A simulated fraud model and its shadow each score {config.rate:,.0f} events a second. Ctrl-C stops.\n"
        f"Watch the {model} in country={country}: it degrades after {simulation.DEGRADES_FROM_S} s.\n"
        f"Page: {server.url}/   Gauges: {server.url}/metrics\n",
        flush=True,
    )
    traffic = threading.Thread(target=simulation.produce, args=[cluster, _TOPIC, config.rate, stop])
    traffic.start()
    with ExitStack() as stack:
        stack.callback(traffic.join)
        stack.callback(stop.set)
        live = stack.enter_context(Live(Text("Starting..."), auto_refresh=False)) if sys.stdout.isatty() else None
        replica.publisher.listeners.append(_Display(live).show)
        monitor = HostedMonitor(_NAME, config.monitor, lambda: replica, [], workers)
        monitor.run(stop, lambda: server.start(FleetRoutes([monitor], workers, fleet=False)))


class _Display:
    """A table that is redrawn on a terminal, and printed every few seconds anywhere else."""

    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._began = time.monotonic()
        self._timer = Timer(0 if live else 5 * SECOND, due=True)

    def show(self, publication: Publication) -> None:
        if not (publication.rows and self._timer.due()):
            return
        window = publication.rows[0].window
        rows = [row._replace(span=None) for row in publication.rows if row.window == window]
        title = (
            f"After {time.monotonic() - self._began:.0f} s and {publication.ledger.records:,} events; window {window}:"
        )
        header, *lines = quality(rows, ("average_precision", "roc_auc_difference"))
        found = ["", *findings.lines(publication.findings)] if publication.findings else []
        if not self._live:
            print(title, header, *lines, *found, "", sep="\n", flush=True)
            return
        text = Text(f"{title}\n", no_wrap=True).append(header, "bold")
        at_fault = {finding.lead.series for finding in publication.findings}
        for row, line in zip(rows, lines, strict=True):
            text.append(f"\n{line}", "red" if row.series in at_fault else "")
        text.append("".join(f"\n{line}" for line in found), "red")
        self._live.update(text, refresh=True)
