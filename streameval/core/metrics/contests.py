"""Which champion each challenger faces, and their paired contests."""

import weakref
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from streameval.core.histogram import pairs
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics import comparison
from streameval.core.metrics.comparison import Contest
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.stack import together
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows import pairing
from streameval.core.windows.series import Model


def closest_champions(champion: Mapping[str, str], labelled: Mapping[Model, int]) -> dict[Model, Model]:
    """For each challenger, the champion's model that shares most of its fields, and of those the most labelled.

    The champion can be several models: one for each version or region, say.
    `labelled` has the number of labelled events of each model that is active in the window.
    """
    marks = set(champion.items())
    ordered = sorted(labelled, key=lambda model: (labelled[model], model), reverse=True)
    candidates = {frozenset(model) - marks: model for model in ordered if marks <= set(model)}
    found = {}
    for model in labelled if candidates else ():
        if not marks <= set(model):
            fields = frozenset(pair for pair in model if pair[0] not in champion)
            closest = fields if fields in candidates else max(candidates, key=lambda other: len(other & fields))
            found[model] = candidates[closest]
    return found


class Pair(NamedTuple):
    """One series of each of two models, in one window."""

    challenger: Model
    champion: Model
    own: SparseHistogram
    rival: SparseHistogram


class PairedContests:
    """Sweeps a pair again only if one of its histograms has changed since the last call."""

    def __init__(self, goals: Goals, targets: Sequence[str]) -> None:
        self._goals, self._tag_of = goals, partial(pairing.tag_of, targets=targets)
        self._known: dict[Hashable, Contest | None] = {}

    def of(self, wanted: Sequence[Pair]) -> list[Contest | None]:
        """None for two that cannot be paired."""
        keys: list[Hashable] = [(*models, weakref.ref(own), weakref.ref(rival)) for *models, own, rival in wanted]
        self._known = known = {key: self._known[key] for key in keys if key in self._known}
        due = {
            key: pair
            for key, pair in zip(keys, wanted, strict=True)
            if key not in known and (pairs.has_tiles(pair.own) or pairs.has_tiles(pair.rival))
        }
        for alike in together((key, pair.own, pair.rival.weights is None) for key, pair in due.items()):
            known.update(zip(alike, self._swept([due[key] for key in alike]), strict=True))
        return list(map(known.get, keys))

    def _swept(self, alike: Sequence[Pair]) -> Iterator[Contest | None]:
        challengers = comparison.contenders(Sweep([pair.own for pair in alike], self._goals))
        champions = comparison.contenders(Sweep([pair.rival for pair in alike], self._goals))
        for (model, other, own, rival), challenger, champion in zip(alike, challengers, champions, strict=True):
            tiles = pairs.read(own, self._tag_of(model, other), rival, self._tag_of(other, model))
            yield comparison.paired(challenger, champion, tiles) if challenger and champion else None
