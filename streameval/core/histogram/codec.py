"""Cells as compressed bytes: how cold panes are held in memory, and how all counts are stored."""

import struct

import cramjam
import numpy as np

from streameval.core.arrays import Ints
from streameval.core.histogram import keys
from streameval.core.histogram.grid import BINS
from streameval.core.histogram.keys import CUTS, PLACES, SERIES_SHIFT, SUBKEY_MASK, SUM_COUNT, SUMS, UNLABELLED
from streameval.core.histogram.mistakes import Mistakes
from streameval.core.histogram.sparse import SparseHistogram
from streameval.errors import Unreadable

_HEADER = struct.Struct("<II?")  # cells, wide numbers, whether weights follow
_WIDE = 255
_MOST_BYTES = 1 << 30
_MOST_WEIGHT = 1e40


def compress(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + bytes(cramjam.zstd.compress(data, level=1))


def decompress(packed: bytes) -> memoryview:
    """Never yields more than the stated size, so damaged bytes cannot exhaust memory."""
    size = int.from_bytes(packed[:4], "little")
    if size > _MOST_BYTES:
        raise Unreadable("its stated size is beyond the limit")
    data = np.empty(size, np.uint8)
    try:
        if cramjam.zstd.decompress_into(packed[4:], data.data) == size:
            return data.data
    except cramjam.DecompressionError, OSError:
        pass
    raise Unreadable("it does not decompress")


def pack(cells: SparseHistogram) -> bytes:
    """Key steps and counts are mostly tiny: each takes one byte, and the wide ones follow in full."""
    numbers = np.concatenate([cells.keys, cells.counts], dtype=np.int64)
    numbers[1 : len(cells)] -= cells.keys[:-1]
    narrow = np.minimum(numbers.view(np.uint64), _WIDE).astype(np.uint8)
    wide = numbers[narrow == _WIDE].astype("<i8")
    header = _HEADER.pack(len(cells), len(wide), cells.weights is not None)
    weights = b"" if cells.weights is None else cells.weights.astype("<f8").tobytes()
    mistakes = cells.mistakes.to_bytes() if cells.mistakes else b""  # Last, where earlier releases do not look.
    return compress(b"".join([header, narrow.tobytes(), wide.tobytes(), weights, mistakes]))


def unpack(packed: bytes) -> SparseHistogram:
    data = decompress(packed)
    try:
        size, wide, weighted = _HEADER.unpack_from(data)
        narrow = np.frombuffer(data, np.uint8, 2 * size, _HEADER.size)
        rest = data[_HEADER.size + 2 * size :]
        numbers = narrow.astype(np.int64)
        numbers[narrow == _WIDE] = np.frombuffer(rest, "<i8", wide)
        weights = np.frombuffer(rest, "<f8", size, 8 * wide).astype(np.float64) if weighted else None
    except struct.error, ValueError:
        raise Unreadable("its counts are cut short") from None
    steps = numbers[:size]
    return SparseHistogram(steps.cumsum(out=steps), numbers[size:], weights, _mistakes_in(data))


def unpack_mistakes(packed: bytes) -> Mistakes | None:
    """Of a chunk that is known to be whole."""
    return _mistakes_in(decompress(packed))


def _mistakes_in(data: memoryview) -> Mistakes | None:
    size, wide, weighted = _HEADER.unpack_from(data)
    rest = data[_HEADER.size + 2 * size + 8 * (wide + size * weighted) :]
    return Mistakes.from_bytes(rest) if len(rest) else None


def unpack_checked(packed: bytes, series_count: int) -> SparseHistogram:
    """For bytes from outside this process: refuses any cell that counting could not have made."""
    cells = unpack(packed)
    if len(cells) and not (
        cells.keys[0] >= 0
        and cells.keys[-1] >> SERIES_SHIFT < series_count
        and (cells.keys[1:] > cells.keys[:-1]).all()
        and _are_subkeys(cells.keys & SUBKEY_MASK)
        and (cells.weights is None or (np.abs(cells.weights) < _MOST_WEIGHT).all())
    ):
        raise Unreadable("its counts are not valid")
    if cells.mistakes and not cells.mistakes.are_valid(series_count):
        raise Unreadable("its mistakes are not valid")
    return cells


def _are_subkeys(found: Ints) -> bool:
    found = found[found >= 2 * BINS]
    of_target = (found >= keys.TARGETS) & (found < keys.TARGETS + (keys.MOST_TARGETS << keys.TARGET_SHIFT))
    found[of_target] &= (1 << keys.TARGET_SHIFT) - 1
    found = found[found >= 2 * BINS]
    regions = [
        *(UNLABELLED, UNLABELLED + BINS),
        *(SUMS, SUMS + SUM_COUNT * PLACES),
        *(keys.MATRIX, keys.LISTS + 1),
        *(CUTS, 2 * CUTS),
        *(keys.PAIRS, SUBKEY_MASK + 1),
    ]
    return bool((np.searchsorted(regions, found, "right") & 1).all())
