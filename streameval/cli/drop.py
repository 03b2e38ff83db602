"""streameval drop"""

from streameval.config import Config
from streameval.errors import Failure, UsageError
from streameval.events.fields import named
from streameval.kafka.cluster import Cluster
from streameval.kafka.formats import Drop
from streameval.kafka.store import Store
from streameval.outputs.hints import group_names


def main(config: Config) -> None:
    order = Drop(dict(config.match), [named(text)[0] for text in config.breakdown])
    if not (order.group or order.segments):
        raise UsageError("drop needs --match NAME=VALUE to select a model, or --breakdown NAME")
    store = Store(Cluster(config), str(config.group))
    with store.cluster.explained(f"dropping from group {config.group}"):
        stored = store.load(config.with_defaults(store.settings()), fenced=False).books.state.index.names.values()
        doomed = [series for series in stored if order.covers(series)]
        if not doomed:
            raise Failure(f"nothing matches; group {config.group} holds: {group_names(stored) or 'no series'}")
        breakdowns = f" by {', '.join(order.segments)}" if order.segments else ""
        what = f"{len(doomed)} series{breakdowns} of {group_names(doomed)}"
        if not config.yes:
            raise UsageError(f"this would delete {what} for good; add --yes to do it")
        store.append(order)
    print(f"dropped {what}")
