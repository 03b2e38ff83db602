"""Results and the --show tables as lines under fixed columns, for every format that is a grid."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval.core.histogram.sparse import EMPTY
from streameval.core.metrics import calibration, curves
from streameval.core.metrics import table as metrics
from streameval.core.metrics.curves import Columns
from streameval.core.metrics.rows import CONFUSION_COUNTS, TOTALS, Plan, Row
from streameval.core.metrics.sweep import Sweep
from streameval.core.metrics.tidying import tidy
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Series

_PLACE = ("segment", "value", "window", "start", "end")
PENDING = metrics.LABELS_PENDING.name

# Of a column that holds other than rates and amounts. A time is in epoch milliseconds.
Kind = Literal["exact", "whole", "flag", "text", "time"]
COMPLETENESS: dict[str, Kind] = {"partial": "flag", "complete_from": "time", "complete_to": "time"}

_BOUNDS: dict[str, Kind] = {"start": "time", "end": "time"}
_OF_EARLIER = [
    *_BOUNDS, *TOTALS, PENDING, *(metric.name for metric in metrics.OF_WINDOW),
    *CONFUSION_COUNTS, *(metric.name for metric in metrics.OF_THRESHOLD),
]  # fmt: skip


class Section(NamedTuple):
    """The lines of one series in one window."""

    series: Series
    window: str
    span: Span | None
    lines: Sequence[Sequence[Any]]
    complete: Span | None = None  # As in its row.
    zone: tzinfo = UTC
    targets: tuple[str, ...] = ()

    @classmethod
    def of(cls, row: Row, lines: Sequence[Sequence[Any]]) -> Section:
        return cls(row.series, row.window, row.span, lines, row.complete, row.zone, row.targets)


class Sheet(NamedTuple):
    columns: list[str]
    sections: Iterable[Section]
    kinds: Mapping[str, Kind] = {}

    def header(self, fields: Sequence[str]) -> list[str]:
        ours = [*_PLACE, *self.columns]
        return [*(f"by_{field}" if field in ours else field for field in fields), *ours]


def names_of(section: Section, fields: Sequence[str]) -> list[str | None]:
    """A section's names, for the header's columns before `start`."""
    series = section.series
    return [*map(dict(series.model).get, fields), series.segment or None, series.value or None, section.window]


def completeness(complete: Span | None) -> list[Any]:
    """The values of the COMPLETENESS columns."""
    return [complete is not None, *(None if ms in EVER else ms for ms in complete or EVER)]


def with_completeness(sheet: Sheet) -> Sheet:
    sections = (s._replace(lines=[[*line, *completeness(s.complete)] for line in s.lines]) for s in sheet.sections)
    return Sheet([*sheet.columns, *COMPLETENESS], sections, {**sheet.kinds, **COMPLETENESS})


def of_rows(rows: Iterable[Row], plan: Plan) -> Sheet:
    """One line for each threshold, so a window's own values repeat."""
    contest = metrics.OF_CONTEST if plan.champion else []
    drift, estimates = ([], []) if plan.reference is None else (metrics.OF_DRIFT, metrics.OF_ESTIMATE)
    own = [*TOTALS, *_names(metrics.OF_WINDOW, contest, drift)]
    of_classes = ["labelled", *_names(metrics.OF_CLASSES)] if plan.targets else []
    own += of_classes
    each = ["threshold", *CONFUSION_COUNTS, *_names(metrics.OF_THRESHOLD, metrics.OF_THRESHOLD_NOISE, estimates)]

    last = [PENDING, *(_names(metrics.OF_CHANGE) if plan.compares else [])]
    kinds: dict[str, Kind] = dict.fromkeys([*TOTALS, "labelled", PENDING], "whole")

    def section(row: Row) -> Section:
        values, last_values = list(map(row.values.get, own)), list(map(row.values.get, last))
        lines = [[*values, *map(at.get, each), *last_values] for at in row.thresholds or [{}]]
        if plan.compares:
            for number, line in enumerate(lines):
                line += _earlier_values(row.earlier, number, earlier.values())
        return Section.of(row, lines)

    earlier = {f"earlier_{name}": name for name in (*_OF_EARLIER, *of_classes)} if plan.compares else {}
    kinds |= {column: kind for column, name in earlier.items() if (kind := (kinds | _BOUNDS).get(name))}
    return Sheet([*own, *each, *last, *earlier], map(section, rows), kinds)


def _earlier_values(row: Row | None, threshold_number: int, names: Iterable[str]) -> list[Any]:
    values = {}
    if row and row.span:
        values = dict(zip(_BOUNDS, row.span, strict=True)) | row.values | (row.thresholds or [{}])[threshold_number]
    return list(map(values.get, names))


def _names(*tables: Sequence[metrics.Metric[Any]]) -> list[str]:
    return [metric.name for table in tables for metric in table]


def shown(what: str, most_thresholds: int | None) -> Callable[[Sweep], Columns] | None:
    """What makes the table that --show asks for, if it asks for one."""
    if what == "curves":
        return lambda sweep: curves.every_threshold(sweep, most_thresholds)
    if what == "gains":
        return curves.gains_table
    return _calibration if what == "calibration" else None


def of_tables(rows: Iterable[Row], plan: Plan) -> Sheet:
    def section(row: Row) -> Section:
        columns = ([tidy(x, name != "threshold") for x in column.tolist()] for name, column in row.table.items())
        return Section.of(row, [(*line, row.values[PENDING]) for line in zip(*columns, strict=True)])

    assert plan.table
    names = [*plan.table(Sweep(EMPTY, plan.goals)), PENDING]
    return Sheet(names, (section(row) for row in rows if row.table), {PENDING: "whole"})


def _calibration(sweep: Sweep) -> Columns:
    """Tenths of the events, lowest scores first. Tied scores stay together, which can leave a tenth empty."""
    weight, predicted, observed = calibration.equal_weight(sweep)
    columns = {"decile": np.arange(1.0, 11), "events": weight, "predicted": predicted, "observed": observed}
    return {name: column[weight > 0] for name, column in columns.items()}
