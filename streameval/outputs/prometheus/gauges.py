"""Rows as Prometheus gauges. The live scrape and every backfill route take their names and labels from here.

The text format is written here too, because prometheus-client takes ten times as long.
"""

import io
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress

import orjson

from streameval.core.metrics.curves import FIXED_CURVES
from streameval.core.metrics.rows import CONFUSION_COUNTS, MATRIX, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Series
from streameval.errors import UsageError

Labels = tuple[tuple[str, str], ...]
Gauge = tuple[str, Labels]  # The name without its prefix, and the labels beyond those of the series and window.

PREFIX, SEGMENT_PREFIX = "streameval_", "streameval_segment_"
WINDOW_START, WINDOW_END = "window_start_timestamp_seconds", "window_end_timestamp_seconds"
COMPLETENESS = {
    "partial": "1 if the breakdown lacks events of the window, since its --segment was added or removed; else absent",
    "complete_from_timestamp_seconds": "From when a partial breakdown is complete",
    "complete_to_timestamp_seconds": "Up to when a partial breakdown is complete, if it has missed events since",
}

# Prometheus keeps the ending `_count` for histograms and summaries.
BY_COUNT = {name: f"{name}_ratio" for name in METRICS if name.endswith("_by_count")}

HELP = {
    **COMPLETENESS,
    "events": "Events in the window, by class",
    "confusion": "Weight of the events in each cell of the confusion matrix",
    MATRIX: "Weight of the events of a true class that gave a class the highest score",
    WINDOW_START: "Where the window starts",
    WINDOW_END: "Where the window ends",
    **{BY_COUNT.get(name, name): metric.help for name, metric in METRICS.items()},
    **{curve.name: curve.help for curve in FIXED_CURVES},
}

OWN_LABELS = {"window", "class", "threshold", "cell", "segment", "value", *(curve.label for curve in FIXED_CURVES)}
# Prometheus gives these a meaning, and a fleet does to `monitor`.
_TAKEN = OWN_LABELS | {"job", "instance", "pod", "le", "quantile", "monitor"}

_CLASSES: dict[str, Labels] = {
    "positives": (("class", "positive"),),
    "negatives": (("class", "negative"),),
    "labelled": (("class", "labelled"),),  # In the summary of several classes.
    "unlabelled": (("class", "unlabelled"),),
}
_POINTS = {curve.name: [((curve.label, f"{x:g}"),) for x in curve.points] for curve in FIXED_CURVES}

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@lru_cache(1024)
def label_name(field: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field)).strip("_").lower()
    return f"by_{name}" if name in _TAKEN or not name[:1].isalpha() else name


def check_label_names(fields: list[str]) -> None:
    for field in fields:
        if twin := next((f for f in fields if f != field and label_name(f) == label_name(field)), None):
            raise UsageError(f"--by {field} and --by {twin} would be the same label; name one with NAME=FIELD")


def series_labels(series: Series, window: str) -> Labels:
    return (*_own_labels(series), ("window", window))


def _own_labels(series: Series) -> Labels:
    segment = (("segment", series.segment), ("value", series.value)) if series.segment else ()
    return (*((label_name(field), value) for field, value in series.model), *segment)


def prefix(series: Series) -> str:
    return SEGMENT_PREFIX if series.segment else PREFIX


def numbers(row: Row) -> list[float | None]:
    """All of a row's values. Those that are None have no sample: a NaN would poison averages and silence alerts."""
    found = list(row.values.values())
    for values in row.thresholds:
        found += values.values()
    for curve in row.curves.values():
        found += curve
    if row.complete:
        found += 1, *(None if ms in EVER else ms / 1000 for ms in row.complete)
    return found


def gauges_of(row: Row) -> Iterator[Gauge | None]:
    """The gauge for each of the row's `numbers`, if it has one."""

    def of_metric(name: str, labels: Labels) -> Gauge | None:
        # Without weights, a metric by count would only repeat its twin.
        return None if name in BY_COUNT and not row.weighted else (BY_COUNT.get(name, name), labels)

    yield from (("events", _CLASSES[name]) if name in _CLASSES else of_metric(name, ()) for name in row.values)
    for values in row.thresholds:
        at = (("threshold", repr(values["threshold"]).removesuffix(".0")),)
        others = {"threshold": None} | {count: ("confusion", (*at, ("cell", count))) for count in CONFUSION_COUNTS}
        yield from (others.get(name, of_metric(name, at)) for name in values)
    for name in row.curves:
        yield from ((name, labels) for labels in _POINTS.get(name) or _matrix_labels(row.targets))
    if row.complete:
        yield from ((name, ()) for name in COMPLETENESS)


def layout(row: Row) -> Hashable:
    """Rows of one plan that have the same layout have the same prefix and `gauges_of`."""
    thresholds = [values["threshold"] for values in row.thresholds]
    return not row.series.segment, row.weighted, not row.complete, *thresholds, *row.values


def bound_samples(window: str, span: Span) -> list[tuple[str, Labels, float]]:
    labels = (("window", window),)
    return [(WINDOW_START, labels, span.start_ms / 1000), (WINDOW_END, labels, span.end_ms / 1000)]


def _matrix_labels(targets: tuple[str, ...]) -> list[Labels]:
    return [(("class", true), ("predicted", top)) for true in targets for top in targets]


def label_text(labels: Labels, lead: str = "") -> str:
    return (lead if labels else "") + ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels)


def family_header(prefix: str, name: str, helps: Mapping[str, str] = HELP) -> str:
    return f"# HELP {prefix}{name} {helps[name]}\n# TYPE {prefix}{name} gauge\n"


def render(rows: Iterable[Row]) -> bytes:
    """A gauge at a time, for all the rows that have it."""
    alike: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        alike[layout(row)].append(row)
    families = defaultdict(list)
    for group in alike.values():
        owners = [_own_text(row.series) + _window_text(row.window) for row in group]
        for gauge, values in zip(gauges_of(group[0]), zip(*map(numbers, group), strict=True), strict=True):
            if gauge and any(value is not None for value in values):
                families[prefix(group[0].series), gauge[0]].append((owners, gauge[1], values))
    text = io.BytesIO()  # To join the parts would hold the text twice, and it can take hundreds of megabytes.
    for family, columns in families.items():
        text.write(family_header(*family).encode())
        text.writelines(_lines("".join(family), *column) for column in columns)
    return text.getvalue()


def render_bounds(spans: Mapping[str, Span]) -> bytes:
    families = defaultdict(list)
    for window, span in spans.items():
        for name, labels, value in bound_samples(window, span):
            families[name].append(f"{PREFIX}{name}{{{label_text(labels)}}} {value!r}\n")
    return "".join(family_header(PREFIX, name) + "".join(lines) for name, lines in families.items()).encode()


@lru_cache(65_536)
def _own_text(series: Series) -> bytes:
    return (label_text(labels) + "," if (labels := _own_labels(series)) else "").encode()


@lru_cache(128)
def _window_text(window: str) -> bytes:
    return label_text((("window", window),)).encode()


def _lines(name: str, owners: Sequence[bytes], labels: Labels, values: Sequence[float | None]) -> bytes:
    """A line for each owner, which is the text of its labels. orjson writes numbers far faster than Python does."""
    if b"null" in (text := orjson.dumps(values)):
        defined = [value is not None for value in values]
        owners, text = list(compress(owners, defined)), orjson.dumps(list(compress(values, defined)))
    parts = [f"{name}{{".encode(), b"", f"{label_text(labels, ',')}}} ".encode(), b""] * len(owners)
    parts[1::4], parts[3::4] = owners, (text[1:-1].replace(b",", b"\n,") + b"\n").split(b",")
    return b"".join(parts)
