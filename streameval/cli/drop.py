"""streameval drop"""

import logging
import re
from collections import defaultdict
from collections.abc import Collection

from streameval.config import Config
from streameval.core.windows.series import Series
from streameval.errors import Failure, UsageError
from streameval.events.fields import named
from streameval.kafka.cluster import Cluster
from streameval.monitor import ledger
from streameval.monitor.formats import Drop
from streameval.monitor.restore import restore, stored_options
from streameval.monitor.store import Store
from streameval.outputs.hints import model_names

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    if not (config.match or config.breakdown):
        raise UsageError("drop needs --match NAME=VALUE to select a model, or --breakdown NAME")
    store = Store(Cluster(config.connection), str(config.group))
    with store.cluster.explained(f"dropping from group {config.group}"):
        monitor = config.with_defaults(stored_options(store))
        state = restore(store, monitor.results).state
        stored = state.panes.index.names.values()
        order = _order(config, stored)
        order.position = ledger.coverage(state.ledger).position
        doomed = list(filter(order.test(), stored))
        breakdowns = f" by {', '.join(order.segments)}" if order.segments else ""
        what = f"{len(doomed)} series{breakdowns} of {model_names(doomed)}"
        if not config.yes:
            raise UsageError(f"this would delete {what} for good; add --yes to do it")
        store.append(order)
        if not monitor.history and store.cluster.find(name := store.history.name):
            log.warning("under --history 0, their past stays in %s until history is kept again; or delete it", name)
    print(f"dropped {what}")


def _order(config: Config, stored: Collection[Series]) -> Drop:
    """Values of one field are alternatives. Each value and breakdown must select something, or it may be a typo."""
    patterns: dict[str, dict[str, re.Pattern[str]]] = defaultdict(dict)
    for name, value in config.match:
        patterns[name][value] = re.compile(".*".join(map(re.escape, value.split("*"))), re.DOTALL)
    segments = [named(text)[0] for text in config.breakdown]
    unused = {f"--match {name}={value}" for name, value in config.match} | {f"--breakdown {name}" for name in segments}
    selected: dict[tuple[str, ...], None] = {}
    for series in stored:
        fields = dict(series.model)
        hits = [
            [f"--match {name}={value}" for value, pattern in each.items() if pattern.fullmatch(fields[name])]
            for name, each in patterns.items()
            if name in fields
        ]
        if len(hits) == len(patterns) and all(hits) and (not segments or series.segment in segments):
            selected[tuple(fields[name] for name in patterns)] = None
            unused = unused.difference(*hits, [f"--breakdown {series.segment}"])
    if unused:
        held = model_names(stored) or "no series"
        raise Failure(f"nothing matches {', '.join(sorted(unused))}; group {config.group} holds: {held}")
    first, *others = selected
    return Drop(dict(zip(patterns, first, strict=True)), segments, list(map(list, others)))
