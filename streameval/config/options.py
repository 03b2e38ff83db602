"""Every option, declared once. Durations and times are held in milliseconds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import tzinfo
from pathlib import PurePath
from typing import Any, NamedTuple

from streameval.clock import now_ms
from streameval.config import settings, values
from streameval.config.settings import DEFAULT_THRESHOLD, UNWEIGHTED, Texts
from streameval.core.findings.kinds import Limit
from streameval.errors import UsageError
from streameval.units import format_duration

_FORMAT_BY_SUFFIX = {
    ".json": "json", ".jsonl": "json", ".ndjson": "json", ".csv": "csv", ".parquet": "parquet",
    ".om": "openmetrics", ".openmetrics": "openmetrics",
}  # fmt: skip
_NOT_PLAIN_TEXT = (".html", ".htm", ".xlsx", ".xls", ".tsv")


class Option(NamedTuple):
    section: str
    metavar: str
    help: str
    read: Callable[[str], Any]
    default: str | tuple[str, ...] | None

    @property
    def repeatable(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def described(self) -> str:
        default = ", ".join(self.default) if isinstance(self.default, tuple) else self.default
        notes = ["repeatable"] if self.repeatable else []
        if default and self.metavar:
            notes.append(f"default: {default}")
        return f"{self.help} ({'; '.join(notes)})" if notes else self.help

    def value_of(self, texts: Iterable[str]) -> Any:
        found = tuple(dict.fromkeys(map(self.read, texts)))
        return found if self.repeatable else found[-1] if found else None


def _section(section: str) -> Callable[..., Any]:
    def option(
        metavar: str, help_: str, read: Callable[[str], Any] = str, default: str | tuple[str, ...] | None = None
    ) -> Any:
        """A tuple as the default makes the option repeatable."""
        spec = Option(section, metavar, help_, read, default)
        return field(
            default=spec.value_of([default] if isinstance(default, str) else default or ()), metadata={"": spec}
        )

    return option


CLUSTER, MAPPING, INPUT, RESULTS = "Kafka", "reading events", "input", "results"
MONITOR, OUTPUT, TRAFFIC = "the monitor", "output", "simulated traffic"
FILES, HISTORY, BACKFILL, JOIN = "reading files", "past periods", "backfill", "joining labels"

_cluster, _mapping, _input, _results = map(_section, (CLUSTER, MAPPING, INPUT, RESULTS))
_monitor, _output, _traffic = map(_section, (MONITOR, OUTPUT, TRAFFIC))
_files, _history, _backfill, _join = map(_section, (FILES, HISTORY, BACKFILL, JOIN))
_sending, _exporting = map(_section, ("sending", "exporting rules and dashboards"))


# fmt: off
@dataclass(frozen=True, repr=False)  # No repr: some values are secrets.
class Config:
    brokers: str | None = _cluster("HOST:PORT", "bootstrap servers, comma-separated")
    topic: tuple[str, ...] = _cluster("TOPIC", "topic of scored events", values.kafka_name, ())
    group: str | None = _cluster(
        "GROUP", "the monitor's name: its consumer group, and the prefix of its topics", values.kafka_name)
    kafka: tuple[tuple[str, str], ...] = _cluster("KEY=VALUE", "a librdkafka setting", values.pair, ())
    kafka_file: tuple[tuple[str, str], ...] = _cluster(
        "KEY=FILE", "a librdkafka setting whose value, such as a password, is in a file", values.pair, ())

    # These give counts their meaning, so they are fixed for the life of a group.
    score: tuple[str, ...] = _mapping(
        "[NAME=]FIELD", "the score: a.b[1], items[*].score or header:NAME; each of several is a model", str, ("score",))
    label: str = _mapping("FIELD", "the true class; value:1 for a constant", str, "label")
    classes: str | None = _mapping(
        "A,B,C", "a model's several classes; --score is then an array, a map, or fields such as p_{class}",
        values.class_names)
    time: str | None = _mapping("FIELD", "the event's time; '' for Kafka's (default: timestamp, else Kafka's)")
    time_format: str | None = _mapping(
        "FORMAT", "where times are ambiguous: day-first, month-first, days, excel, epoch, or a format like %d/%m/%Y")
    weight: str | None = _mapping("FIELD", "the event's weight; '' for none (default: what join wrote, else 1)")
    by: tuple[str, ...] = _mapping("[NAME=]FIELD", "identifies a model; models are never merged", str, ("model",))
    segment: tuple[str, ...] = _mapping("[NAME=]FIELD", "adds a breakdown of each model", str, ())
    positive: tuple[str, ...] = _mapping(
        "VALUE", "a positive label; without --negative, the rest is negative (default: 1, true, yes)", str, ())
    negative: tuple[str, ...] = _mapping("VALUE", "a negative label (default: 0, false, no)", str, ())
    unlabelled: tuple[str, ...] = _mapping("VALUE", "means no label, as null, empty and missing do", str, ())
    score_of: str = _mapping(
        "CLASS", "whose probability the score is: positive, negative or predicted",
        values.choice("positive", "negative", "predicted"), "positive")
    predicted: str | None = _mapping("FIELD", "the predicted class, for --score-of predicted")
    positive_when: str = _mapping(
        "high|low", "with low, an event is flagged when score <= threshold", values.choice("high", "low"), "high")
    negative_weight: float = _mapping(
        "W", "weight of each negative, to undo their downsampling", values.number(0, 1e9, above=True), "1")
    where: tuple[tuple[str, str], ...] = _mapping(
        "FIELD=VALUE", "count only these events; values of one field are alternatives", values.pair, ())

    max_payload: int = _input("BYTES", "larger records are rejected", values.whole(1, 1 << 30), "4194304")
    schema_registry: str | None = _input("URL", "read Avro, Protobuf and JSON Schema payloads through this registry")
    registry: tuple[tuple[str, str], ...] = _input(
        "KEY=VALUE", "a setting of the registry's client, such as basic.auth.user.info", values.pair, ())
    registry_file: tuple[tuple[str, str], ...] = _input(
        "KEY=FILE", "a setting of the registry's client whose value is in a file", values.pair, ())
    schema: str | None = _input("FILE", "read payloads with this Avro or Protobuf schema, without a registry")
    message: str | None = _input("NAME", "the message type in a Protobuf --schema (default: its first)")
    sample: int = _input("N", "how many records to look at", values.whole(1, 1_000_000), "2000")

    input_format: str | None = _files(
        "FORMAT", "csv, jsonl or parquet (default: by content)", values.choice("csv", "tsv", "jsonl", "parquet"))
    separator: str | None = _files("CHARACTER", "between columns, or `tab` (default: found from the header)")
    decimal: str | None = _files(
        "point|comma", "the decimal mark, where it is ambiguous", values.choice("point", "comma"))
    labels: tuple[str, ...] = _files("FILE", "take the labels from this file, by --id", str, ())
    encoding: str = _files("NAME", "of text files", str, "utf-8")

    from_: int | None = _history("TIME", "the first event time: ISO 8601, or 7d for a week ago", values.instant)
    to: int | None = _history("TIME", "the end, which is not included", values.instant)
    step: int | str | None = _history(
        "DURATION|day|week|month", "give results at each multiple of this, or for each such period", values.interval)
    compare: int | str | None = _history(
        "DURATION|day|week|month", "put the same span, this much earlier, beside each row", values.interval)
    time_zone: tzinfo = _history(  # noqa: RUF009
        "ZONE", "of steps, --from and --to, such as Europe/Berlin", values.time_zone, "UTC")
    max_rejected: float = _history("SHARE", "fail if more of the records than this are rejected", values.share, "5%")

    threshold: tuple[values.Threshold, ...] = _results(
        "X", "where to count the confusion matrix; model=fraud:0.9 sets one for a model",
        values.threshold, (str(DEFAULT_THRESHOLD),))
    window: tuple[int, ...] = _results(
        "DURATION", "a window; `all` is always there", values.window, ("5m", "1h", "24h"))
    delay: int = _results("DURATION", "end windows this long ago, to let labels arrive", values.duration(), "0")
    fp_cost: float = _results("COST", "cost of a false positive", values.number(0, 1e15), "1")
    fn_cost: float = _results("COST", "cost of a false negative", values.number(0, 1e15), "1")
    max_fpr: float = _results("SHARE", "false-positive rate for recall_at_fpr", values.share, "0.01")
    min_precision: float = _results("SHARE", "precision for recall_at_precision", values.share, "0.9")
    top_share: float = _results("SHARE", "share of events for precision_at_top", values.share, "0.1")
    champion: tuple[tuple[str, str], ...] = _results(
        "NAME=VALUE", "the model that the others' AUC is compared with; of several scores, by default the one named "
        "champion, or else the first", values.model_field, ())
    reference: str | None = _results(
        "FILE|WINDOW", "what drift and estimates compare with: a file from --save-reference, or a window")
    limit: tuple[Limit, ...] = _results(
        "KIND=X", "how much makes a finding, such as auc_dropped=0.05 or volume_fell=off; model=fraud:auc_low=0.8 "
        "sets one for a model", values.limit, ())
    metric: tuple[str, ...] = _results("NAME", "export this metric to Prometheus too, or `all`", str, ())
    max_series: int = _results("N", "the most live models and segment values", values.whole(1, 100_000), "2000")

    listen: tuple[str, int] = _monitor("HOST:PORT", "where to serve HTTP", values.address, "127.0.0.1:9841")
    read_only: bool = _monitor("", "join no group and write nothing", values.switch, "false")
    start: str | int = _monitor("earliest|latest|TIME", "where a new group begins", values.start, "earliest")
    dead_letter_topic: str | None = _monitor("TOPIC", "gets each rejected record", values.kafka_name)
    flush_interval: int = _monitor("DURATION", "how often counts are committed", values.duration(10), "1s")
    sweep_interval: int = _monitor("DURATION", "how often gauges are computed", values.duration(10), "5s")
    snapshot_interval: int = _monitor("DURATION", "how often the state is stored", values.duration(100), "60s")
    history: int = _monitor("DURATION", "how long past periods are kept; 0 for none", values.duration(), "400d")
    jobs: int | None = _monitor(
        "N", "counting or joining processes (default: one per core, up to 2 for run and 4 for replay; 1 for a join)",
        values.whole(1, 1024))
    match: tuple[tuple[str, str], ...] = _monitor(
        "NAME=VALUE", "selects models, or in query also segments; * stands for any text", values.model_field, ())
    damaged: bool = _monitor("", "discard only what cannot be read of a damaged snapshot", values.switch, "false")
    keep_join: bool = _monitor("", "reset only the monitor, and not its join", values.switch, "false")
    breakdown: tuple[str, ...] = _monitor("NAME", "drop only this --segment breakdown", str, ())
    yes: bool = _monitor("", "really delete; without it, only say what would go", values.switch, "false")

    label_topic: tuple[str, ...] = _join("TOPIC", "topic of labels; it may be --topic itself", values.kafka_name, ())
    output_topic: str | None = _join("TOPIC", "where joined events go (default: GROUP-joined)", values.kafka_name)
    join_group: str | None = _join("GROUP", "the join's name, if it is not --group", values.kafka_name)
    id: str | None = _join(
        "FIELD", "ties labels to predictions, and names mistakes; in a join or a file, repeats count once")
    label_id: str | None = _join("FIELD", "the same in a label record (default: --id)")
    label_time: str | None = _join("FIELD", "when a label was given (default: Kafka's time)")
    label_where: tuple[tuple[str, str], ...] = _join("FIELD=VALUE", "only these records are labels", values.pair, ())
    label_schema: str | None = _join("FILE", "like --schema, for the labels")
    label_message: str | None = _join("NAME", "like --message, for the labels")
    label_horizon: int = _join("DURATION", "how long a prediction waits for its label", values.duration(1000), "7d")
    no_label: str = _join(
        "negative|unlabelled", "what a prediction becomes if no label has come by then",
        values.choice("negative", "unlabelled"), "unlabelled")
    label_expected: tuple[tuple[str, str], ...] = _join(
        "FIELD=VALUE", "only these predictions turn negative with no label; it implies --no-label negative",
        values.pair, ())
    state_dir: str | None = _join("DIRECTORY", "for pending state, which is rebuilt from Kafka (default: temporary)")

    again: bool = _sending("", "send rows even if the very same rows were sent", values.switch, "false")

    page_url: str = _exporting(
        "URL", "where alerts link to; {job}, {pod} and the like are labels of the aggregator's scrape",
        values.page_url, "http://{instance}")
    overwrite: bool = _exporting("", "replace files that hold something else", values.switch, "false")

    format: str = _output(
        "FORMAT", "table, json (one object a line), csv, parquet or openmetrics",
        values.choice("table", "json", "csv", "parquet", "openmetrics"), "table")
    show: str = _output(
        "WHAT", "results; findings; each series' gains table, calibration or curves; or each model's worst mistakes",
        values.choice("results", "findings", "gains", "calibration", "curves", "mistakes"), "results")
    output: str | None = _output("FILE", "write here, whole or not at all (default: stdout)")
    report: str | None = _output("FILE", "also write a self-contained HTML page")
    save_reference: str | None = _output("FILE", "also save the histograms, for use as a --reference")
    fail_if: tuple[values.Condition, ...] = _output(
        "EXPR", "exit with 3 if this holds, or is undefined, for any model: 'roc_auc<0.8'", values.condition, ())

    remote_write: str | None = _backfill("URL", "send the samples to this Prometheus remote-write endpoint")
    remote_write_user: str | None = _backfill("NAME", "for basic authentication")
    remote_write_password: str | None = _backfill("SECRET", "for basic authentication; or file:PATH", values.secret)
    remote_write_token: str | None = _backfill("SECRET", "a bearer token; or file:PATH", values.secret)
    remote_write_header: tuple[tuple[str, str], ...] = _backfill("NAME=VALUE", "an HTTP header", values.pair, ())
    extra_label: tuple[tuple[str, str], ...] = _backfill(
        "NAME=VALUE", "a label for every sample, such as job=streameval", values.pair, ())

    rate: float = _traffic("N", "events a second", values.number(0, 1e7, above=True), "2000")
    duration: int | None = _traffic("DURATION", "stop after this long (default: at Ctrl-C)", values.duration(1))

    files: tuple[str, ...] = ()
    monitors: tuple[Config, ...] = ()  # Each monitor's options, if `run` is given a file of [[monitor]] tables.
    given: Texts = field(default_factory=dict)  # The options that are not defaults.
    asked: frozenset[str] = frozenset()  # Those of them that the user gave, rather than `with_defaults`.
    defaults: Texts = field(default_factory=dict)  # What `with_defaults` was given.

    @classmethod
    def of(cls, given: Mapping[str, Iterable[str]], files: Iterable[str] = ()) -> Config:
        texts, found = {name: list(given[name]) for name in given}, {}
        for name in texts:
            try:
                found[name] = OPTIONS[name].value_of(texts[name])
            except ValueError as error:
                raise UsageError(f"{flag(name)}: {error}") from None
        if zone := found.get("time_zone"):
            found |= {name: values.instant(texts[name][-1], zone) for name in ("from_", "to") if texts.get(name)}
        return cls(**found, files=tuple(files), given=texts, asked=frozenset(texts))

    def with_defaults(self, defaults: Mapping[str, Iterable[str]]) -> Config:
        """Other defaults, such as a monitor's stored settings. What the user gave still wins."""
        known = {name: list(defaults[name]) for name in defaults if name in OPTIONS}
        if known.get("weight") == [""]:  # Where a group has stored this, it means the default.
            del known["weight"]
        return replace(Config.of(known | self.given, self.files), asked=self.asked, defaults=known)

    def as_given(self, name: str) -> list[str] | None:
        """An option as the user wrote it, or None if it is at its default."""
        return self.given.get(name)

    def as_if_not_given(self, name: str) -> Config:
        """The option keeps its value."""
        return replace(self, given={other: texts for other, texts in self.given.items() if other != name})

    def changed(self, names: Iterable[str]) -> Texts:
        """Those of these options that are not at their defaults, spelt one way, so that two can be compared."""
        found = {}
        for name in names:
            if (value := getattr(self, name)) != getattr(Config, name):
                items = value if OPTIONS[name].repeatable else [value]
                found[name] = sorted("=".join(item) if isinstance(item, tuple) else str(item) for item in items)
        return found

    @property
    def connection(self) -> settings.Connection:
        return self._as(settings.Connection)

    @property
    def mapping(self) -> settings.FieldMapping:
        weight = UNWEIGHTED if self.weight == "" and "weight" in self.given else self.weight
        required = {"label_required": "label" in self.given, "by_required": "by" in self.given}
        return self._as(settings.FieldMapping, weight=weight, **required)

    @property
    def input(self) -> settings.Input:
        return self._as(settings.Input, decoding=self._as(settings.Decoding))

    @property
    def label_input(self) -> settings.Input:
        """The join's other input. A label has no model, segment or weight of its own."""
        mapping = replace(
            self.mapping, time=self.label_time or None, where=self.label_where, weight=None, by=(), segment=(),
            label_required=True)
        decoding = self._as(settings.Decoding, schema=self.label_schema, message=self.label_message)
        return settings.Input(self.label_topic, mapping, decoding)

    @property
    def file_input(self) -> settings.Files:
        needs_time = any(value is not None for value in (self.time, self.step, self.from_, self.to))
        needs_label = "label" in self.given or not (self.reference or self.save_reference)
        events = self._as(settings.Files, needs_time=needs_time, needs_label=needs_label, labels=None)
        if not self.labels:
            return events
        if not self.id:
            raise UsageError("--labels needs --id, the field that ties a label to its events")
        # Silence is judged by the horizon too, so that applies even where the labels have no times.
        timed = "label_horizon" in self.given or bool(self.label_time and self.time != "")
        labels = replace(
            events, files=self.labels, input=self.label_input, id=self.label_id or self.id,
            needs_time=bool(self.label_time), needs_label=True)
        rules = settings.LabelFiles(labels, self.label_horizon if timed else None, self.on_silence, self.label_expected)
        return replace(events, needs_time=needs_time or timed, needs_label=False, labels=rules)

    @property
    def send(self) -> settings.Send:
        if len(self.topic) > 1:
            raise UsageError("send writes to one --topic")
        return self._as(settings.Send, files=self.file_input, topic=self.topic[0])

    @property
    def results(self) -> settings.Results:
        # Each class is exported as a series, so it takes a place. One model with its breakdowns always fits.
        width = len(self.mapping.targets)
        places = max(self.max_series // width, 1 + len(self.segment)) if width else self.max_series
        return self._as(settings.Results, max_series=places, champion=self.champion or self._default_champion)

    @property
    def _default_champion(self) -> settings.Pairs:
        names = [values.named_score(text)[0] for text in self.score]
        return (("model", "champion" if "champion" in names else names[0]),) if len(names) > 1 else ()

    @property
    def reference_window(self) -> int | None:
        try:
            return values.window(self.reference or "")
        except ValueError:
            return None

    @property
    def period(self) -> settings.Period:
        # Whoever asks for weeks means whole weeks, and not a monitor's windows at the end of each.
        chosen = "window" in (self.asked if isinstance(self.step, str) else self.given)
        window = self.window if self.for_prometheus or chosen else ()
        to = now_ms() if self.to is None and self.compare and not self.step else self.to
        return self._as(settings.Period, results=replace(self.results, window=window), to=to)

    @property
    def asks_for_period(self) -> bool:
        """Of a monitor: its history, rather than its live windows."""
        return any(value is not None for value in (self.from_, self.to, self.step, self.compare))

    def for_query(self) -> Config:
        """A monitor's windows suit only its gauges. In a table of past steps, each step is its own window."""
        wanted = "window" in self.asked or self.for_prometheus or not self.asks_for_period
        return self if wanted else self.as_if_not_given("window")

    @property
    def query(self) -> settings.Query:
        # Under another limit, the counts since the snapshot would go to other series than those before it.
        results = replace(self.results, max_series=Config().with_defaults(self.defaults).results.max_series)
        chosen = {"window": self.window, "reference": (self.reference_window or 0,)}
        required = [lengths for name, lengths in chosen.items() if {name, "delay"} & self.asked]
        return settings.Query(results, frozenset().union(*required))

    @property
    def output_format(self) -> str | None:
        if "format" in self.given:
            return self.format
        if self.output is None:
            return None if self.remote_write else self.format
        if self.output.lower().endswith(_NOT_PLAIN_TEXT):
            raise UsageError(
                f"--output would put plain text in {self.output}; "
                "for a spreadsheet use .csv, and for the page --report")
        return _FORMAT_BY_SUFFIX.get(PurePath(self.output).suffix.lower(), self.format)

    @property
    def for_prometheus(self) -> bool:
        return self.output_format == "openmetrics" or bool(self.remote_write)

    @property
    def lists_mistakes(self) -> bool:
        return self.show == "mistakes"

    @property
    def outputs(self) -> settings.Outputs:
        login = self.remote_write_user, self.remote_write_password, self.remote_write_token, self.remote_write_header
        return self._as(
            settings.Outputs,
            format=self.output_format,
            remote_write=settings.RemoteWrite(self.remote_write, *login) if self.remote_write else None,
            title=", ".join([PurePath(name).name for name in self.files] or self.topic or [self.group or "stdin"]),
            pieces=(),
            window_chosen="window" in self.given,
            required_champion=self.champion if "champion" in self.asked else (),
        )

    @property
    def monitor(self) -> settings.Monitor:
        # Defaults are left out, so that a later release can add an option without changing what any group counts.
        mapping = replace(self, weight=self.mapping.weight).changed(names_in(MAPPING))
        results = {name: texts for name, texts in self.given.items() if OPTIONS[name].section == RESULTS}
        results |= self.changed(["id"])
        results |= {"history": self.given["history"]} if "history" in self.given else {}
        if self._default_champion:  # The stored mapping does not keep the order of the scores.
            results.setdefault("champion", list(map("=".join, self._default_champion)))
        history = self.history if self.group else 0
        return self._as(settings.Monitor, history=history, stored_mapping=mapping, stored_results=results)

    @property
    def on_silence(self) -> str:
        if self.label_expected and self.no_label != "negative" and "no_label" in self.given:
            raise UsageError("--label-expected chooses the predictions that turn negative; leave out --no-label")
        return "negative" if self.label_expected else self.no_label

    @property
    def join(self) -> settings.Join:
        # A group is refused if this differs from what it has stored, so its spelling must never change.
        fixed = ("topic", "label_topic", "output_topic", "id", "label_id", "label_time", "label_where",
                 "label_expected")
        stored = self.changed([*names_in(MAPPING), *(name for name in fixed if getattr(self, name))])
        stored |= {"no_label": [self.on_silence], "label_horizon": [format_duration(self.label_horizon)]}
        return self._as(
            settings.Join, no_label=self.on_silence,
            label_id=self.label_id or self.id, start_chosen="start" in self.given, stored_options=stored)

    def _as[Settings](self, kind: type[Settings], **derived: Any) -> Settings:
        names = (spec.name for spec in fields(kind))  # type: ignore[arg-type]
        return kind(**{name: getattr(self, name) for name in names if name not in derived}, **derived)
# fmt: on


OPTIONS: dict[str, Option] = {spec.name: spec.metadata[""] for spec in fields(Config) if spec.metadata}


def key_of(name: str) -> str:
    """An option's name outside Python, where `from` is no keyword."""
    return name.rstrip("_")


def flag(name: str) -> str:
    return "--" + key_of(name).replace("_", "-")


def names_in(*sections: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.section in sections]
