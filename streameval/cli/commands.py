"""The commands, and the options that each takes."""

from typing import NamedTuple

from streameval.config.options import (
    BACKFILL,
    CLUSTER,
    FILES,
    HISTORY,
    INPUT,
    JOIN,
    MAPPING,
    OUTPUT,
    RESULTS,
    TRAFFIC,
    names_in,
)


class Command(NamedTuple):
    name: str
    help: str
    options: list[str]
    required: tuple[str, ...] = ()
    keeps_running: bool = False
    takes_files: bool = False


_CONNECTION = ["brokers", "kafka", "kafka_file"]
_INTERVALS = ["flush_interval", "sweep_interval", "snapshot_interval"]
_EVENTS = [name for name in names_in(MAPPING, INPUT) if name != "sample"]
_PAST = names_in(RESULTS, HISTORY, OUTPUT, BACKFILL)

# fmt: off
COMMANDS = [
    Command("demo", "the whole product on an embedded broker, with simulated traffic",
            ["listen", *names_in(TRAFFIC, RESULTS), *_INTERVALS], keeps_running=True),
    Command("run", "the live monitor: count a topic and export the results to Prometheus",
            [*names_in(CLUSTER), *_EVENTS, *names_in(RESULTS), "listen", "read_only", "start", "dead_letter_topic",
             *_INTERVALS, "jobs"],
            required=("brokers", "topic"), keeps_running=True),
    Command("check", "sample a topic and show how its events would be read",
            [*_CONNECTION, "topic", "group", *_EVENTS, "sample", "window", "delay"], required=("brokers", "topic")),
    Command("query", "results from a monitor's stored state, at any threshold",
            [*_CONNECTION, "group", *names_in(RESULTS, OUTPUT)], required=("brokers", "group")),
    Command("replay", "results for each past step of a topic, to read or to backfill Prometheus",
            [*names_in(CLUSTER), *_EVENTS, *_PAST, "jobs"], required=("brokers",)),
    Command("evaluate", "the same results for CSV, TSV, JSON Lines and Parquet files",
            [*names_in(MAPPING, FILES), "max_payload", *_PAST, "jobs"], takes_files=True),
    Command("join", "attach delayed labels to predictions, and write a topic that run and replay read",
            [*names_in(CLUSTER, JOIN), *_EVENTS, "listen", "start", "dead_letter_topic", "flush_interval"],
            required=("brokers", "topic", "label_topic", "id", "output_topic", "group"), keeps_running=True),
    Command("simulate", "produce the demo's traffic to a real cluster",
            [*_CONNECTION, "topic", *names_in(TRAFFIC)], required=("brokers", "topic"), keeps_running=True),
    Command("drop", "forget a retired model, or one breakdown",
            [*_CONNECTION, "group", "match", "breakdown", "yes"], required=("brokers", "group")),
    Command("reset", "delete a stopped monitor's state and offsets, so that it starts afresh",
            [*_CONNECTION, "group", "damaged", "yes"], required=("brokers", "group")),
]
# fmt: on
