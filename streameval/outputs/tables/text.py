"""Rows as aligned tables. Columns that would say nothing are left out, and so are the last ones that do not fit."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import pairwise

from streameval.core.metrics.rows import CONFUSION_COUNTS, Row, Values
from streameval.core.windows.schedule import ALL, Span
from streameval.core.windows.series import Model
from streameval.outputs.tables.sheets import PENDING, Section, Sheet, completeness
from streameval.outputs.terminal import UNDEFINED, Columns, aligned, amount, exact, model_name, printable, rate
from streameval.units import CALENDAR_MS, DAY, MINUTE, format_duration, format_instant, instant_to_clock

ALL_EVENTS = "window all: every event counted"
PENDING_NOTE = "Labels are still coming for this period, so its figures may be biased and will change."
MOST_THRESHOLDS = 25  # Of --show curves; other formats have them all.

# In the order of their claim to room.
_OF_WINDOW = {
    "roc_auc_difference": "vs champion", "score_psi": "PSI", "roc_auc_by_count": "AUC by count",
    "average_precision": "avg prec", "estimated_roc_auc": "est. AUC", "log_loss": "log loss", "ks": "KS",
    "brier": "Brier",
}  # fmt: skip
_ASKED_FOR = {"roc_auc_difference", "score_psi"}  # By --champion and --reference, so never left out.
_OF_THRESHOLD = {
    "precision": "precision", "recall": "recall", "precision_by_count": "prec. by count",
    "recall_by_count": "rec. by count", "f1": "F1", "accuracy": "accuracy", "lift": "lift",
}  # fmt: skip
_TITLES = {
    **{name: name.upper() for name in (*CONFUSION_COUNTS, "f1")},
    "false_positive_rate": "FPR", "flagged_share": "flagged", "cumulative_precision": "cum. precision",
    "cumulative_recall": "cum. recall", "cumulative_lift": "cum. lift",
}  # fmt: skip
_AMOUNTS = {*CONFUSION_COUNTS, "events", "positives", "cost", "decile"}


def tells(name: str, values: Values) -> bool:
    """Whether a metric is defined, and is not one by count that only repeats the one by weight."""
    by_weight = name.removesuffix("_by_count")
    return values.get(name) is not None and (name == by_weight or values[name] != values[by_weight])


def names(rows: Sequence[Row]) -> Columns:
    """The columns that tell rows apart."""
    models = [dict(row.series.model) for row in rows]
    columns = {}
    spans = [row.span for row in rows if row.span]
    several = len({span.end_ms for span in spans}) > 1
    if len(spans) == len(rows) and not all(_is_as_named(row, several) for row in rows):
        for name, times_ms in zip(("start", "end"), zip(*spans, strict=True), strict=True):
            columns[f"{name} ({rows[0].zone})"] = _moments(times_ms, rows[0].zone)
    elif several:
        # A window of one length that never overlaps the next is best known by its start: a day by its date.
        distinct = sorted(set(spans))
        tiled = all(a.end_ms <= b.start_ms for a, b in pairwise(distinct))
        times = [row.span[not tiled] for row in rows if row.span]
        columns[f"{'start' if tiled else 'end'} ({rows[0].zone})"] = _moments(times, rows[0].zone)
    # The space keeps a field apart from any column of ours with the same name.
    for field in sorted({field for model in models for field in model}):
        columns[f"{field} "] = [model.get(field, UNDEFINED) for model in models]
    if any(row.series.segment for row in rows):
        columns["segment"] = list(map(_segment, rows))
    if spans:
        columns["window"] = [row.window for row in rows]
    if any(row.values[PENDING] for row in rows):
        columns["labels"] = ["pending" if row.values[PENDING] else "" for row in rows]
    return columns


def _is_as_named(row: Row, in_steps: bool) -> bool:
    """Whether a past window's name says how long it is. History widens a span to whole panes."""
    assert row.span
    if row.window == ALL:
        return in_steps
    if row.window in CALENDAR_MS:
        return not any(instant_to_clock(bound_ms, row.zone) % DAY for bound_ms in row.span)
    return row.window == format_duration(row.span.end_ms - row.span.start_ms)


def _segment(row: Row) -> str:
    name = f"{row.series.segment}={row.series.value}" if row.series.segment else "total"
    return f"{name} (partial)" if row.complete else name


def partial_note(segment: str, complete: Span) -> str:
    _, *bounds = completeness(complete)
    times = [f"{word} {format_instant(ms)}" for word, ms in zip(("from", "to"), bounds, strict=True) if ms is not None]
    when = f"is complete only {' '.join(times)}" if times else "has never been complete"
    what = f"the breakdown by {segment}" if segment else "input was lost, so the total"
    return printable(f"Partial: {what} {when}.")


def partial_notes(rows: Iterable[Row | Section]) -> list[str]:
    return [partial_note(*each) for each in sorted({(r.series.segment, r.complete) for r in rows if r.complete})]


def bounds(span: Span, zone: tzinfo) -> str:
    return f"{' to '.join(_moments(span, zone))} {zone}"


def _moments(instants_ms: Iterable[int], zone: tzinfo) -> list[str]:
    times_ms = [instant_to_clock(ms, zone) for ms in instants_ms]
    size = next((size for unit, size in ((DAY, 10), (MINUTE, 16)) if not any(ms % unit for ms in times_ms)), -1)
    return [format_instant(ms)[:size].replace("T", " ") for ms in times_ms]


def heading(of: Row | Section, *, windowed: bool) -> str:
    """`windowed`: the reader expects windows, and must not take `all` for one of them."""
    series = of.series
    parts = [f"{name}={value}" for name, value in series.model]
    if series.segment:
        parts.append(f"{series.segment}={series.value}")
    if of.span:
        parts.append(f"window {of.window}, {bounds(of.span, of.zone)}")
    elif windowed:
        parts.append(ALL_EVENTS)
    return printable("  ".join(parts))


def quality(rows: Sequence[Row], extras: Iterable[str] = _OF_WINDOW) -> Iterator[str]:
    columns = names(rows)
    left = len(columns)
    for name in ("positives", "negatives", "unlabelled"):
        if name != "unlabelled" or any(row.values[name] for row in rows):
            columns[name] = [amount(row.values[name]) for row in rows]
    columns["AUC"] = [rate(row.values["roc_auc"]) for row in rows]
    columns["±95%"] = [rate(row.auc_margin) for row in rows]
    if any("roc_auc_change" in row.values for row in rows):
        columns["earlier AUC"] = [rate(row.earlier and row.earlier.values.get("roc_auc")) for row in rows]
        columns["change"] = [change(row) for row in rows]
    extras = [name for name in extras if any(tells(name, row.values) for row in rows)]
    for name in extras:
        columns[_OF_WINDOW[name]] = [rate(row.values.get(name)) for row in rows]
        if name == "roc_auc_difference":
            columns["±95% "] = [rate(_difference_margin(row.values)) for row in rows]
    yield from aligned(columns, left, optional=len(set(extras) - _ASKED_FOR))
    yield from _champions(rows)
    yield from partial_notes(rows)
    if any(row.values[PENDING] for row in rows):
        yield f"Pending: {PENDING_NOTE[0].lower()}{PENDING_NOTE[1:]}"


def change(row: Row) -> str:
    """Of the AUC, with its 95% interval."""
    value, high = row.values.get("roc_auc_change"), row.values.get("roc_auc_change_high")
    return UNDEFINED if value is None else f"{value:+.4f}" if high is None else f"{value:+.4f} ± {rate(high - value)}"


def _difference_margin(values: Values) -> float | None:
    difference, high = values.get("roc_auc_difference"), values.get("roc_auc_difference_high")
    return None if difference is None or high is None else high - difference


def _champions(rows: Sequence[Row]) -> Iterator[str]:
    """Where the champion has several models, which of them each challenger faces."""
    contests = [(r.model, r.champion[: -1 if r.targets else None], r.window) for r in rows if r.champion]
    if len({champion for _, champion, _ in contests}) < 2:
        yield from (f"The champion is {model_name(champion)}." for _, champion, _ in contests[:1])
        return
    windows: dict[tuple[Model, Model], dict[str, None]] = {}
    for model, champion, window in contests:
        windows.setdefault((model, champion), {})[window] = None
    for (model, champion), found in windows.items():
        yield f"{model_name(model)} is compared with {model_name(champion)} in window {', '.join(found)}."


def confusion(rows: Sequence[Row]) -> Iterator[str]:
    found = [values for row in rows for values in row.thresholds]
    columns = names([row for row in rows for _ in row.thresholds])
    left = len(columns)
    columns["threshold"] = [exact(values["threshold"]) for values in found]
    columns |= {count.upper(): [amount(values[count]) for values in found] for count in CONFUSION_COUNTS}
    if any(values["unresolved_events"] for values in found):
        columns["unresolved"] = [amount(values["unresolved_events"]) for values in found]
    shown = [name for name in _OF_THRESHOLD if "_by_count" not in name or any(tells(name, each) for each in found)]
    columns |= {_OF_THRESHOLD[name]: [rate(values[name]) for values in found] for name in shown}
    return aligned(columns, left, optional=len(shown) - 2)


def of_sheet(sheet: Sheet, *, windowed: bool = False) -> Iterator[str]:
    number = None
    for number, section in enumerate(sheet.sections):
        if number:
            yield ""
        yield from filter(None, [heading(section, windowed=windowed)])
        yield from partial_notes([section])
        columns = {}
        found = dict(zip(sheet.columns, zip(*section.lines, strict=True), strict=True))
        if any(found.pop(PENDING, ())):
            yield PENDING_NOTE
        for name, values in found.items():
            if (kind := sheet.kinds.get(name)) is None:
                write = exact if name == "threshold" else amount if name in _AMOUNTS else rate
                columns[_TITLES.get(name, name.replace("_", " "))] = list(map(write, values))
            elif kind != "time":
                columns[name] = [UNDEFINED if value is None else str(value) for value in values]
            elif None not in values:
                columns[f"{name} ({section.zone})"] = _moments(values, section.zone)
        yield from aligned(columns, 0)
    if number is None:
        yield "This table needs labelled events, and there are none."
