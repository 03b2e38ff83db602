"""The dashboard of pipeline health. A `job` is a monitor, a join or a fleet, with all of its replicas."""

from streameval.outputs.prometheus.dashboards.panels import choices, chosen, dashboard, lines, stat

JOB, MONITOR = chosen("job"), chosen("monitor")


def now(name: str, combine: str = "max", by: str = "job") -> str:
    return f"{combine} by (monitor, {by}) (streameval_{name}{{{JOB}, {MONITOR}}})"


def rate(name: str, combine: str = "max", by: str = "job") -> str:
    """`max` for what the aggregator counts on behalf of all; `sum` for what each replica counts itself."""
    return f"{combine} by (monitor, {by}) (rate(streameval_{name}{{{JOB}, {MONITOR}}}[$__rate_interval]))"


def of_replicas(query: str) -> str:
    return f"{query} and on (job, instance) (streameval_broker_up or streameval_join_broker_up)"


def label_delay(quantile: float) -> str:
    return f"histogram_quantile({quantile}, {rate('join_label_delay_seconds_bucket', 'sum', 'job, le')})"


REPLICA, EACH = "{{job}} {{instance}}", "job, instance"

# fmt: off
SECTIONS = {
    "Now": [
        stat("Aggregators", "Exactly one replica should export the results.", now("aggregator", "sum"),
             ("red", 1, "green", 2, "orange")),
        stat("Caught up", "Quality alerts wait while it is not.", now("caught_up", "min"), ("red", 1, "green"),
             words=("no", "yes")),
        stat("Kafka answers", "On every replica.", now("broker_up", "min"), ("red", 1, "green"), words=("no", "yes")),
        stat("Snapshot age", "A new aggregator has to read all counts since then.", now("snapshot_age_seconds"),
             ("green", 600, "red"), unit="s"),
        stat("Records lost", "Deleted from the input before they were counted, ever.", now("lost_records_total"),
             ("green", 1, "red")),
        stat("Series used", "Live series, as a share of --max-series.",
             f"{now('series')} / {now('series_limit')}", ("green", 0.8, "orange", 1, "red"), unit="percentunit"),
    ],
    "The monitor": [
        lines("Events a second", "Input that the results cover, rejects included. A record can hold many events.",
              rate("events_read_total"), beside={"records": rate("records_total")}, unit="short", min=0),
        lines("Lag", "Input offsets that the results do not cover yet.", now("consumer_lag_records"),
              unit="short", min=0),
        lines("Rejects a second", "Events, by reason; only reasons that have ever occurred.",
              f"{rate('rejected_records_total', by='job, reason')}"
              f" and {now('rejected_records_total', by='job, reason')} > 0",
              min=0, noValue="None"),
        lines("Snapshot age", "It falls to zero at each --snapshot-interval.", now("snapshot_age_seconds"),
              unit="s", min=0),
        lines("Sweep time", "Keep it under --sweep-interval.", now("sweep_duration_seconds"), unit="s", min=0),
        lines("Records to count again", "Their counts were lost. The monitor is not caught up until this is 0.",
              now("recount_records"), unit="short", min=0),
    ],
    "History": [
        lines("History kept", "How far back it holds every counted event, and how much of that is lost to damage.",
              f"time() - ({now('history_start_timestamp_seconds')} > 0)", beside={"lost": now("history_lost_seconds")},
              unit="s", width=12, min=0),
        lines("History size", "As stored in Kafka, on each of its replicas.", now("history_bytes"),
              unit="bytes", width=12, min=0),
    ],
    "A fleet, if one runs": [
        lines("Replicas that run each monitor", "One that has failed waits, and tries again.", now("running", "sum"),
              width=12, min=0),
        lines("Failures a second", "The log names their cause.", rate("failures_total", "sum"), width=12, min=0),
    ],
    "Replicas": [
        lines("Records read a second", "By each replica.", rate("consumed_records_total", "sum", EACH),
              unit="short", width=6, min=0),
        lines("Partitions", "A replica with none only stands by.", now("assigned_partitions", by=EACH),
              width=6, min=0),
        lines("Cores", "Counting processes included.",
              of_replicas(f"rate(process_cpu_seconds_total{{{JOB}}}[$__rate_interval])"),
              legend=REPLICA, width=6, min=0),
        lines("Memory", "Resident, counting processes included.",
              of_replicas(f"process_resident_memory_bytes{{{JOB}}}"), legend=REPLICA, unit="bytes", width=6, min=0),
    ],
    "The join, if one runs": [
        lines("Pending predictions", "Within --label-horizon.", now("join_pending_predictions", "sum"),
              unit="short", width=6, min=0),
        lines("Matches a second", "Orphans are labels with no prediction; expired predictions got no label.",
              rate("join_matched_total", "sum"), unit="short", width=6, min=0,
              beside={"orphans": rate("join_orphan_labels_total", "sum"), "expired": rate("join_expired_total", "sum"),
                      "rejected": rate("join_rejected_records_total", "sum")}),
        lines("Label delay", "The median time from a prediction to its label. Set --delay to cover most of it.",
              label_delay(0.5), beside={"95%": label_delay(0.95)}, unit="s", width=6, min=0),
        lines("Join lag", "Records not yet read, for each input.", now("join_lag_records", "sum", "job, input"),
              unit="short", width=6, min=0),
    ],
}
# fmt: on

VARIABLES = [
    choices("job", "Job", '{__name__=~"streameval_aggregator|streameval_join_pending_predictions"}'),
    choices("monitor", "Monitor", "streameval_aggregator", description="In a fleet"),
]
DASHBOARD = dashboard("streameval-pipeline", "streameval: pipeline health", VARIABLES, SECTIONS)
