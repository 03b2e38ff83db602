"""Rows as Prometheus gauges. The live scrape and every backfill route take their names and labels from here.

The text format is written here too, because prometheus-client takes ten times as long.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from streameval.core.metrics.curves import FIXED_CURVES
from streameval.core.metrics.rows import CONFUSION_COUNTS, MATRIX, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Series
from streameval.errors import UsageError

Labels = tuple[tuple[str, str], ...]
Sample = tuple[str, Labels, float]  # The name without its prefix, the further labels, the value.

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


def label_name(field: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field)).strip("_").lower()
    return f"by_{name}" if name in _TAKEN or not name[:1].isalpha() else name


def check_label_names(fields: list[str]) -> None:
    for field in fields:
        if twin := next((f for f in fields if f != field and label_name(f) == label_name(field)), None):
            raise UsageError(f"--by {field} and --by {twin} would be the same label; name one with NAME=FIELD")


@lru_cache(16_384)
def series_labels(series: Series, window: str) -> Labels:
    segment = (("segment", series.segment), ("value", series.value)) if series.segment else ()
    return (*((label_name(field), value) for field, value in series.model), *segment, ("window", window))


def prefix(series: Series) -> str:
    return SEGMENT_PREFIX if series.segment else PREFIX


def samples(row: Row) -> Iterator[Sample]:
    """What is undefined is left out: a NaN would poison averages and silence alerts."""
    for name, labels, value in _samples(row):
        if name not in BY_COUNT:
            yield name, labels, value
        elif row.weighted:  # Or it would only repeat its twin.
            yield BY_COUNT[name], labels, value


def _samples(row: Row) -> Iterator[Sample]:
    for name, value in row.values.items():
        if value is not None:
            yield ("events", _CLASSES[name], value) if name in _CLASSES else (name, (), value)
    for values in row.thresholds:
        at, of_counts = _threshold_labels(values["threshold"])
        for name, value in values.items():
            if value is not None and name != "threshold":
                yield ("confusion", of_counts[name], value) if name in of_counts else (name, at, value)
    for name, curve in row.curves.items():
        for labels, value in zip(_POINTS.get(name) or _matrix_labels(row.targets), curve, strict=True):
            if value is not None:
                yield name, labels, value
    if row.complete:
        yield from completeness_samples(row.complete)


def completeness_samples(complete: Span) -> list[Sample]:
    values = [1, *(None if ms in EVER else ms / 1000 for ms in complete)]
    return [(name, (), value) for name, value in zip(COMPLETENESS, values, strict=True) if value is not None]


def bound_samples(window: str, span: Span) -> list[Sample]:
    labels = (("window", window),)
    return [(WINDOW_START, labels, span.start_ms / 1000), (WINDOW_END, labels, span.end_ms / 1000)]


@lru_cache(128)
def _matrix_labels(targets: tuple[str, ...]) -> list[Labels]:
    return [(("class", true), ("predicted", top)) for true in targets for top in targets]


@lru_cache(1024)
def _threshold_labels(threshold: float) -> tuple[Labels, dict[str, Labels]]:
    at = (("threshold", repr(threshold).removesuffix(".0")),)
    return at, {count: (*at, ("cell", count)) for count in CONFUSION_COUNTS}


@lru_cache(32_768)
def label_text(labels: Labels, lead: str = "") -> str:
    return (lead if labels else "") + ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels)


def family_header(prefix: str, name: str, helps: Mapping[str, str] = HELP) -> str:
    return f"# HELP {prefix}{name} {helps[name]}\n# TYPE {prefix}{name} gauge\n"


def render(rows: Iterable[Row]) -> bytes:
    families: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        lines = families[prefix(row.series)]
        own = label_text(series_labels(row.series, row.window))
        for name, labels, value in samples(row):
            lines[name].append(f"{{{own}{label_text(labels, ',') if labels else ''}}} {value!r}\n")
    return _text(families)


def render_bounds(spans: Mapping[str, Span]) -> bytes:
    lines = defaultdict(list)
    for window, span in spans.items():
        for name, labels, value in bound_samples(window, span):
            lines[name].append(f"{{{label_text(labels)}}} {value!r}\n")
    return _text({PREFIX: lines})


def _text(families: Mapping[str, Mapping[str, list[str]]]) -> bytes:
    return b"".join(
        (prefix + name).join([family_header(prefix, name), *lines]).encode()
        for prefix, by_name in families.items()
        for name, lines in by_name.items()
    )
