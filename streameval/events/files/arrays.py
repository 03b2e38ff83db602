"""Arrow arrays as NumPy's, read from their buffers: `to_numpy` imports pandas, which takes longer than most files."""

from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import Floats, Mask
from streameval.core.batch import Coded


def is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def floats(array: Any) -> Floats:
    found: Floats = _filled(array, values(array).astype(np.float64, copy=False), np.nan)
    return found


def moments(array: Any) -> Any:
    """Of timestamps or dates, as datetime64."""
    unit = getattr(array.type, "unit", "D" if pa.types.is_date32(array.type) else "ms")
    return _filled(array, values(array).astype(np.int64, copy=False).view(f"M8[{unit}]"), np.datetime64("NaT"))


def coded(array: Any) -> Coded:
    if (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)) and len(array) and not array.null_count:
        bits = values(array)
        if (bits.min(), bits.max()) == (0, 1):  # The usual labels are their own codes.
            return Coded(bits.astype(np.uint8), [bits.dtype.type(bit).item() for bit in (0, 1)])
    if pa.types.is_string(array.type) and len(array) and not array.null_count and (found := _alike(array)):
        return found
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    distinct = array.dictionary.to_pylist()
    if distinct and isinstance(distinct[0], bytes):
        distinct = [value.decode(errors="replace") for value in distinct]
    codes = _filled(array, values(array.indices).astype(np.int32, copy=False), len(distinct))
    return Coded(codes, [*distinct, None] if array.null_count else distinct)


def values(array: Any) -> Any:
    """Of an array of fixed width. Where it is null they mean nothing."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return _bits(array, 1)
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    width = kind.bit_width // 8
    return np.frombuffer(array.buffers()[1] or b"", f"{letter}{width}", len(array), array.offset * width)


def _alike(texts: Any) -> Coded | None:
    """The two usual columns of text need no hashing: one value throughout, and labels that are all 0 or 1."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    width = int(starts[1] - starts[0])
    if not width or (starts[1:] - starts[:-1] != width).any():
        return None
    letters = np.frombuffer(data, np.uint8)[starts[0] : starts[-1]]
    if (letters[width:] == letters[:-width]).all():
        return Coded(np.zeros(len(texts), np.uint8), [texts[0].as_py()])
    if width == 1 and (bits := letters - np.uint8(ord("0"))).max() == 1:
        return Coded(bits, ["0", "1"])
    return None


def _filled(array: Any, found: Any, filler: Any) -> Any:
    return np.where(_bits(array, 0), found, filler) if array.null_count else found


def _bits(array: Any, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset :][: len(array)].view(bool)
