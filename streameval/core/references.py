"""Histograms by series as bytes: a reference file, or one histogram of the Python API."""

from collections.abc import Mapping

import msgspec

from streameval.core.envelope import Format, reader
from streameval.core.histogram.codec import pack, unpack_checked
from streameval.core.histogram.keys import SUBKEY_MASK
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, merge
from streameval.core.windows.series import Series


class _Saved(msgspec.Struct, tag="histograms"):
    histograms: list[tuple[Series, bytes]]


FORMAT = Format[_Saved]({1: reader(_Saved)})


def dump(histograms: Mapping[Series, SparseHistogram]) -> bytes:
    alone = ((series, SparseHistogram(c.keys & SUBKEY_MASK, c.counts, c.weights)) for series, c in histograms.items())
    return FORMAT.seal(_Saved([(series, pack(cells)) for series, cells in alone]))


def load(data: bytes) -> dict[Series, SparseHistogram]:
    found: dict[Series, SparseHistogram] = {}
    for stored, packed in FORMAT.unseal(data).histograms:
        series = stored.respelt()
        found[series] = merge([found.get(series, EMPTY), unpack_checked(packed, 1)])
    return found
