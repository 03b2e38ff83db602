"""Which models' scores of one event are counted together. Each pair is counted once, by one of its two models."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from streameval.core.arrays import Ints, distinct, run_starts
from streameval.core.batch import MODEL, Batch, Coded
from streameval.core.histogram import pairs
from streameval.core.windows.series import Model

# Up to so many scores, every pair is counted, so that the champion can be chosen afterwards. Pairs grow as the square
# of the scores, so beyond it only those with the champion are.
MOST_FULLY_PAIRED = 4


def tag_of(rival: Model, own: Model) -> int:
    """What marks the rival's cells in the histograms of `own`."""
    return pairs.tag_of(set(rival) - set(own))


def each_model(batch: Batch, champion: Mapping[str, str]) -> Iterator[Batch]:
    """As `Batch.each_model`, each with the event's other scores as its rivals."""
    if len(batch.models) < 2 or batch.targets:
        yield from batch.each_model()
        return
    order = sorted(batch.models, key=lambda name: name != champion.get(MODEL))
    held = order if len(order) <= MOST_FULLY_PAIRED else order[:1]
    scores = dict(zip(batch.models, batch.scores.T, strict=True))
    columns = {name: pairs.as_rivals(scores[name], pairs.tag_of([(MODEL, name)])) for name in held[: len(order) - 1]}
    for part in batch.each_model():
        (name,) = part.by[MODEL].values
        if rivals := [columns[earlier] for earlier in held[: order.index(name)]]:
            rows = slice(None) if len(part) == len(batch) else ~np.isnan(scores[name])
            part = replace(part, rivals=np.column_stack(rivals)[rows])
        yield part


def by_id(batch: Batch, ids: Ints, series: Coded, panes: Ints | None, champion: Mapping[str, str]) -> Batch:
    """Gives each challenger's row the champion's rows of the same id as further rivals. `series` are the totals.

    They must agree on all that places and weighs an event, or they would not enter and leave a window together.
    """
    is_champion = np.array([each.matches(champion) for each in series.values]).take(series.codes)
    if is_champion.all() or not is_champion.any():
        return batch
    champions = is_champion.nonzero()[0]
    champions = champions.take(ids.take(champions).argsort(kind="stable"))
    starts = run_starts(ids.take(champions))
    ranks = np.arange(len(champions)) - starts.repeat(np.diff(starts, append=len(champions)))
    columns = [] if batch.rivals is None else list(batch.rivals.T)
    for rank in range(min(int(ranks.max()) + 1, MOST_FULLY_PAIRED)):  # The champion can be several models.
        row_of = np.full(int(ids.max()) + 1, -1)
        row_of[ids.take(champions[ranks == rank])] = champions[ranks == rank]
        others = row_of.take(ids)
        paired = (others >= 0) & ~is_champion
        for column in (batch.classes, batch.weights, batch.signs, panes):
            if column is not None:
                paired &= column == column.take(others)
        rivals = pairs.as_rivals(batch.scores.take(others), _tags(series, others))
        for breakdown, segment in enumerate(batch.segments.values(), 1):
            rivals |= np.where(segment.codes == segment.codes.take(others), 0, pairs.apart_in(breakdown))
        columns.append(np.where(paired, rivals, pairs.NO_RIVAL))
    return replace(batch, rivals=np.column_stack(columns))


def _tags(series: Coded, others: Ints) -> Ints:
    models = [each.model for each in series.values]
    codes = series.codes.astype(np.int64)
    used, numbers = distinct(codes.take(others) * len(models) + codes)
    return np.array([tag_of(models[pair // len(models)], models[pair % len(models)]) for pair in used]).take(numbers)
