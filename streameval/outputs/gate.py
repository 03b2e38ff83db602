"""--fail-if: conditions on the models' totals, which decide the exit status once the results are written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streameval.config.settings import Outputs
from streameval.config.values import COMPARISONS, Condition
from streameval.core.metrics import table as metrics
from streameval.core.metrics.rows import CONFUSION_COUNTS, TOTALS, Row
from streameval.errors import ConditionHolds, UsageError, suggestion
from streameval.outputs.tables.text import heading
from streameval.outputs.terminal import exact

_MOST_LISTED = 20


def check(outputs: Outputs) -> None:
    known = [*metrics.METRICS, *TOTALS, "labelled", *CONFUSION_COUNTS]
    options: list[tuple[str, object, Sequence[metrics.Metric[Any]]]] = [
        ("--champion", outputs.results.champion, metrics.OF_CONTEST),
        ("--reference", outputs.results.reference, [*metrics.OF_DRIFT, *metrics.OF_ESTIMATE]),
        ("--classes", outputs.results.mapping.classes, metrics.OF_CLASSES),
        ("--compare", outputs.compare, metrics.OF_CHANGE),
    ]
    for name, _, _ in outputs.fail_if:
        if name not in known:
            hint = suggestion(name, known) or suggestion(f"roc_{name.lower()}", known)
            raise UsageError(f"--fail-if: there is no metric {name!r}{hint or '; --format json shows them all'}")
        for option, given, table in options:
            if not given and _is_in(table, name):
                raise UsageError(f"--fail-if: {name} needs {option}")


class Gate:
    """A condition is put to every model in every window, and at every threshold. What is undefined fails it."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._unjudged = dict.fromkeys(outputs.fail_if)
        self._listed: list[str] = []
        self._failures = 0

    def add(self, step: Iterable[Row]) -> None:
        totals = defaultdict(list)
        for row in step:
            if not row.series.segment:
                totals[row.model, row.window].append(row)
        for condition in self._outputs.fail_if:
            for rows in totals.values():
                self._judge(condition, rows)

    def close(self) -> None:
        lines = [f"{each}: no model has this metric" for each in self._unjudged] + self._listed
        if more := self._failures - len(self._listed):
            lines.append(f"and {more:,} more")
        if lines:
            raise ConditionHolds("--fail-if holds:" + "".join(f"\n  {line}" for line in lines))

    def _judge(self, condition: Condition, rows: Sequence[Row]) -> None:
        """`rows` are those of one model and window: several if it has classes."""
        name, comparison, limit = condition
        if _is_in(metrics.OF_CONTEST, name) and rows[0].series.matches(dict(self._outputs.results.champion)):
            return
        self._unjudged.pop(condition, None)
        for row, where, value in list(_values(rows, name)) or [(rows[0], "", None)]:
            if value is None or COMPARISONS[comparison](value, limit):
                self._failures += 1
                if len(self._listed) < _MOST_LISTED:
                    place = heading(row, windowed=False)
                    found = "undefined" if value is None else exact(value)
                    self._listed.append(f"{condition}: it is {found}{where}{place and f' for {place}'}")


def _values(rows: Iterable[Row], name: str) -> Iterator[tuple[Row, str, float | None]]:
    for row in rows:
        if name in row.values:
            yield row, "", row.values[name]
        yield from ((row, f" at threshold {exact(at['threshold'])}", at[name]) for at in row.thresholds if name in at)


def _is_in(table: Iterable[metrics.Metric[Any]], name: str) -> bool:
    return any(metric.name == name for metric in table)
