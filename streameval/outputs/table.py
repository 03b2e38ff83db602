"""Rows as tables that a person can read at a glance."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from streameval.core.metrics import Z_95
from streameval.core.report import CELLS, Row
from streameval.units import format_instant

UNDEFINED = "-"

# Shown when some row has a value for them.
_OF_WINDOW = {
    "average_precision": "avg prec", "ks": "KS", "log_loss": "log loss", "brier": "Brier",
    "roc_auc_difference": "vs champion", "score_psi": "PSI", "estimated_roc_auc": "est. AUC",
}  # fmt: skip
_OF_THRESHOLD = {"precision": "precision", "recall": "recall", "f1": "F1", "lift": "lift"}


def printable(text: str) -> str:
    """A name must not be able to move the cursor or break the line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def amount(value: Any) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if value == int(value) or value >= 1000 else f"{value:.4g}"


def rate(value: Any) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.1e}" if 0 < abs(value) < 0.00005 else f"{value:.4f}"


def aligned(columns: dict[str, list[str]], left: int) -> Iterator[str]:
    """The first `left` columns are names; the rest are numbers."""
    padded = []
    for position, (title, cells) in enumerate(columns.items()):
        cells = [printable(cell) for cell in (title, *cells)]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = max(lengths)
        gaps = [" " * (width - length) for length in lengths]
        padded.append([c + gap if position < left else gap + c for c, gap in zip(cells, gaps, strict=True)])
    return ("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def names(rows: Sequence[Row]) -> dict[str, list[str]]:
    """The columns that tell rows apart. Those that would say nothing are left out."""
    groups = [dict(row.series.group) for row in rows]
    columns = {
        # The space keeps a field apart from any column of ours with the same name.
        f"{field} ": [group.get(field, UNDEFINED) for group in groups]
        for field in sorted({field for group in groups for field in group})
    }
    if any(row.series.segment for row in rows):
        columns["segment"] = [f"{r.series.segment}={r.series.value}" if r.series.segment else "total" for r in rows]
    if any(row.span for row in rows):
        columns["window"] = [row.window for row in rows]
    if len({row.span.end_ms for row in rows if row.span}) > 1:
        columns["end"] = [format_instant(row.span.end_ms) if row.span else "" for row in rows]
    return columns


def quality(rows: Sequence[Row], extras: Iterable[str] = _OF_WINDOW) -> Iterator[str]:
    columns = names(rows)
    left = len(columns)
    for name in ("positives", "negatives", "unlabelled"):
        if name != "unlabelled" or any(row.values[name] for row in rows):
            columns[name] = [amount(row.values[name]) for row in rows]
    columns["AUC"] = [rate(row.values["roc_auc"]) for row in rows]
    errors = (row.values["roc_auc_stderr"] for row in rows)
    columns["±95%"] = [rate(None if error is None else Z_95 * error) for error in errors]
    for name in extras:
        if any(row.values.get(name) is not None for row in rows):
            columns[_OF_WINDOW[name]] = [rate(row.values.get(name)) for row in rows]
    return aligned(columns, left)


def confusion(rows: Sequence[Row]) -> Iterator[str]:
    found = [values for row in rows for values in row.thresholds]
    columns = names([row for row in rows for _ in row.thresholds])
    left = len(columns)
    columns["threshold"] = [repr(values["threshold"]).removesuffix(".0") for values in found]
    columns |= {cell.upper(): [amount(values[cell]) for values in found] for cell in CELLS}
    columns |= {title: [rate(values[name]) for values in found] for name, title in _OF_THRESHOLD.items()}
    if any(values["unresolved_events"] for values in found):
        columns["unresolved"] = [amount(values["unresolved_events"]) for values in found]
    return aligned(columns, left)


def lines(rows: Iterable[Row]) -> Iterator[bytes]:
    if rows := list(rows):
        yield from (f"{line}\n".encode() for line in (*quality(rows), "", *confusion(rows)))
