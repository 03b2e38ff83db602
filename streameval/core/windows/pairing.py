"""Which models' scores of one event are counted together. Each pair is counted once, by one of its two models."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace

import numpy as np

from streameval.core.arrays import Ints, distinct, run_starts
from streameval.core.batch import MODEL, Batch, Coded
from streameval.core.histogram import pairs
from streameval.core.windows.series import Model

# Up to so many scores, every pair is counted, so that the champion can be chosen afterwards. Pairs grow as the square
# of the scores, so beyond it only those with the champion are.
MOST_FULLY_PAIRED = 4


def tag_of(rival: Model, own: Model, targets: Sized = ()) -> int:
    """What marks the rival's cells in the histograms of `own`."""
    return pairs.tag_of(set(rival) - set(own), targets)


def each_model(batch: Batch, champion: Mapping[str, str]) -> Iterator[Batch]:
    """As `Batch.each_model`, each with the event's other scores as its rivals."""
    if len(batch.models) < 2:
        yield from batch.each_model()
        return
    order = sorted(batch.models, key=lambda name: name != champion.get(MODEL))
    held = order if len(order) <= MOST_FULLY_PAIRED else order[:1]
    scores = dict(zip(batch.models, np.hsplit(batch.scores, len(order)), strict=True))
    tags = {name: pairs.tag_of([(MODEL, name)], batch.targets) for name in held[: len(order) - 1]}
    columns = {name: pairs.as_rivals(scores[name], tag) for name, tag in tags.items()}
    for part in batch.each_model():
        (name,) = part.by[MODEL].values
        if rivals := [columns[earlier] for earlier in held[: order.index(name)]]:
            rows = slice(None) if len(part) == len(batch) else ~np.isnan(scores[name][:, 0])
            part = replace(part, rivals=np.column_stack(rivals)[rows])
        yield part


def by_id(batch: Batch, totals: Coded, panes: Ints | None, champion: Mapping[str, str]) -> Batch:
    """Gives each challenger's row the champion's rows of the same id as further rivals. `totals` has their series.

    The rows must agree on all that places and weighs an event, or they would not enter and leave a window together.
    """
    if batch.ids is None:
        return batch
    is_champion = np.array([each.matches(champion) for each in totals.values]).take(totals.codes)
    if is_champion.all() or not is_champion.any():
        return batch
    columns = [] if batch.rivals is None else [batch.rivals]
    for others in _rows_by_id(batch.ids.codes, is_champion.nonzero()[0]):
        paired = (others >= 0) & ~is_champion
        for column in (batch.classes, batch.labels and batch.labels.codes, batch.weights, batch.signs, panes):
            if column is not None:
                paired &= column == column.take(others)
        rivals = pairs.as_rivals(batch.scores[others], _tags(totals, others, batch.targets))
        for breakdown, segment in enumerate(batch.segments.values(), 1):
            rivals[segment.codes != segment.codes.take(others)] |= pairs.apart_in(breakdown)
        columns.append(np.where(paired[:, None], rivals, pairs.NO_RIVAL))
    return replace(batch, rivals=np.column_stack(columns))


def _rows_by_id(ids: Ints, rows: Ints) -> Iterator[Ints]:
    """For every row, the first of `rows` that has its id, or -1; then the second, as a champion can be several."""
    rows = rows.take(ids.take(rows).argsort(kind="stable"))
    starts = run_starts(ids.take(rows))
    ranks = np.arange(len(rows)) - starts.repeat(np.diff(starts, append=len(rows)))
    for rank in range(min(int(ranks.max()) + 1, MOST_FULLY_PAIRED)):
        row_of, chosen = np.full(int(ids.max()) + 1, -1), rows[ranks == rank]
        row_of[ids.take(chosen)] = chosen
        yield row_of.take(ids)


def _tags(totals: Coded, others: Ints, targets: Sized) -> Ints:
    models, codes = [each.model for each in totals.values], totals.codes.astype(np.int64)
    used, numbers = distinct(codes.take(others) * len(models) + codes)
    tags = [tag_of(models[pair // len(models)], models[pair % len(models)], targets) for pair in used.tolist()]
    return np.take(tags, numbers)
