"""What each component is told: a few typed values, with every default resolved. Times are in milliseconds.

A field that has an option's name holds that option's value; options.py describes them.
"""

from dataclasses import dataclass
from datetime import tzinfo
from typing import dataclass_transform

from streameval.config.values import Condition, Threshold
from streameval.core.findings.kinds import Limit
from streameval.units import Interval

Pairs = tuple[tuple[str, str], ...]
Texts = dict[str, list[str]]  # Options as a user would write them, by name.

DEFAULT_THRESHOLD = 0.5
UNWEIGHTED = "(none)"  # Stands for `--weight ''`, which also turns off the weights that a join wrote.


@dataclass_transform(frozen_default=True)
def _settings(cls: type) -> type:
    return dataclass(cls, frozen=True, repr=False)  # No repr: some values are secrets.


@_settings
class Connection:
    brokers: str
    kafka: Pairs
    kafka_file: Pairs


@_settings
class FieldMapping:
    """It gives counts their meaning, so it is fixed for the life of a group."""

    score: tuple[str, ...]
    label: str
    classes: str | None
    time: str | None
    time_format: str | None
    weight: str | None
    by: tuple[str, ...]
    segment: tuple[str, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    unlabelled: tuple[str, ...]
    score_of: str
    predicted: str | None
    positive_when: str
    negative_weight: float
    where: Pairs
    label_required: bool  # The default fields may be absent from the input, but not fields that the user has named.
    by_required: bool

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the classes, in their order; none for a binary model."""
        return tuple(self.classes.split(",")) if self.classes else ()


@_settings
class Decoding:
    max_payload: int
    schema_registry: str | None
    registry: Pairs
    registry_file: Pairs
    schema: str | None
    message: str | None


@_settings
class Input:
    topic: tuple[str, ...]
    mapping: FieldMapping
    decoding: Decoding
    id: str | None = None  # It is kept with each mistake.


@_settings
class Files:
    files: tuple[str, ...]
    input: Input
    input_format: str | None
    separator: str | None
    decimal: str | None
    encoding: str
    threshold: tuple[Threshold, ...]
    needs_time: bool
    needs_label: bool
    id: str | None
    labels: LabelFiles | None


@_settings
class LabelFiles:
    files: Files
    horizon: int | None  # None if times do not limit which label an event has.
    no_label: str
    expected: Pairs


@_settings
class Send:
    connection: Connection
    files: Files
    topic: str
    max_rejected: float
    again: bool


@_settings
class Results:
    mapping: FieldMapping
    threshold: tuple[Threshold, ...]
    window: tuple[int, ...]
    delay: int
    fp_cost: float
    fn_cost: float
    max_fpr: float
    min_precision: float
    top_share: float
    champion: Pairs
    reference: str | None
    reference_window: int | None  # Its length, or 0 for `all`, if the reference is a window rather than a file.
    limit: tuple[Limit, ...]
    metric: tuple[str, ...]
    max_series: int


@_settings
class Period:
    """What `evaluate` and `replay` count."""

    results: Results  # Its windows are those of each step. Without any, the step itself is the window.
    from_: int | None
    to: int | None
    step: Interval | None
    compare: Interval | None
    time_zone: tzinfo
    max_rejected: float
    jobs: int | None
    for_prometheus: bool
    lists_mistakes: bool


@_settings
class Query:
    results: Results
    required_windows: frozenset[int]  # The user asked for these. The monitor's own may be left out.


@_settings
class RemoteWrite:
    url: str
    user: str | None
    password: str | None
    token: str | None
    headers: Pairs


@_settings
class Outputs:
    results: Results
    format: str | None  # None where remote write is the only output.
    show: str
    output: str | None
    report: str | None
    save_reference: str | None
    remote_write: RemoteWrite | None
    extra_label: Pairs
    jobs: int | None
    topic: tuple[str, ...]
    id: str | None
    files: tuple[str, ...]  # The input, which no output may replace.
    pieces: tuple[tuple[str, int], ...]  # Once the files are read: each piece's file, and its first line's number.
    title: str  # Of the page.
    from_: int | None
    to: int | None
    for_prometheus: bool
    window_chosen: bool
    time_zone: tzinfo
    compare: Interval | None
    fail_if: tuple[Condition, ...]
    required_champion: Pairs  # The user asked for it. A monitor's own may match no model.

    @property
    def shows_findings(self) -> bool:
        return self.show == "findings" or bool(self.report) or (self.show, self.format) == ("results", "table")


@_settings
class Monitor:
    connection: Connection
    input: Input
    results: Results
    group: str | None  # None under --read-only.
    start: str | int
    dead_letter_topic: str | None
    flush_interval: int
    sweep_interval: int
    snapshot_interval: int
    history: int
    jobs: int | None
    stored_mapping: Texts  # As the group stores them, so that other commands can take them as defaults.
    stored_results: Texts


@_settings
class Join:
    input: Input  # The predictions.
    label_input: Input
    id: str
    label_id: str
    group: str
    output_topic: str
    dead_letter_topic: str | None
    start: str | int
    start_chosen: bool  # By the user, as it must be for an output topic that already holds events.
    label_horizon: int
    no_label: str
    label_expected: Pairs
    flush_interval: int
    stored_options: Texts  # Those that are fixed for the life of the group, as it stores them.
