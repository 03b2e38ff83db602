"""The summaries of models with several classes, for a person."""

from collections.abc import Iterable, Iterator, Sequence

from streameval.core.metrics.rows import Row
from streameval.outputs.tables import text
from streameval.outputs.terminal import aligned, amount, rate

_TITLES = {
    "macro_roc_auc": "macro AUC", "weighted_roc_auc": "weighted AUC", "macro_average_precision": "macro avg prec",
    "top1_accuracy": "top-1 accuracy", "macro_f1": "macro F1", "multiclass_log_loss": "log loss",
}  # fmt: skip
_MOST_MATRICES, _MOST_COLUMNS, _MOST_MISTAKES = 3, 10, 10


def sections(summaries: Sequence[Row]) -> list[Iterable[str]]:
    """A table of them all, and if the totals are few, their confusion matrices."""
    totals = [row for row in summaries if not row.series.segment]
    shown = [row for row in totals if row.matrix and row.values["labelled"]] if len(totals) <= _MOST_MATRICES else []
    return [_table(summaries), *map(_matrix, shown)] if summaries else []


def _table(rows: Sequence[Row]) -> Iterator[str]:
    columns = text.names(rows)
    left = len(columns)
    for name in ("labelled", "unlabelled"):
        if name == "labelled" or any(row.values[name] for row in rows):
            columns[name] = [amount(row.values[name]) for row in rows]
    for name, title in _TITLES.items():
        if name == "macro_roc_auc" or any(row.values[name] is not None for row in rows):
            columns[title] = [rate(row.values[name]) for row in rows]
    return aligned(columns, left)


def _matrix(row: Row) -> Iterator[str]:
    """Of a large one, only the commonest mistakes."""
    assert row.matrix
    yield from filter(None, [text.heading(row, windowed=False)])
    if len(row.targets) <= _MOST_COLUMNS:
        columns = zip(row.targets, zip(*row.matrix, strict=True), strict=True)
        cells = {f" {name}": list(map(amount, column)) for name, column in columns}
        yield from aligned({"true class \\ highest score": list(row.targets), **cells}, 1)
        return
    found = [
        (weight, true, top)
        for true, line in zip(row.targets, row.matrix, strict=True)
        for top, weight in zip(row.targets, line, strict=True)
        if weight and true != top
    ]
    if found := sorted(found, key=lambda cell: -cell[0])[:_MOST_MISTAKES]:
        weights, true_classes, tops = map(list, zip(*found, strict=True))
        yield from aligned({"true class": true_classes, "taken for": tops, "events": list(map(amount, weights))}, 2)
