"""Histograms by series as bytes: a reference file, or one histogram of the Python API."""

from collections.abc import Mapping

import msgspec

from streameval.core.cells import Cells
from streameval.core.envelope import seal, unseal
from streameval.core.packing import pack, unpack_checked
from streameval.core.series import Series
from streameval.core.slots import SLOT_MASK


class _Saved(msgspec.Struct, tag="histograms"):
    histograms: list[tuple[Series, bytes]]


def dump(histograms: Mapping[Series, Cells]) -> bytes:
    alone = ((series, Cells(c.keys & SLOT_MASK, c.counts, c.weights)) for series, c in histograms.items())
    return seal(_Saved([(series, pack(cells)) for series, cells in alone]))


def load(data: bytes) -> dict[Series, Cells]:
    return {series: unpack_checked(packed, 1) for series, packed in unseal(data, _Saved).histograms}
