"""A 32-bit float means the shortest decimal that gives its bits. Merely widened, 0.29 would fall below 0.29."""

from typing import Any

import numpy as np
import orjson


def as_written(values: Any) -> list[float]:
    """From an array of float32, or from floats that were widened from such."""
    narrow = np.ascontiguousarray(values, np.float32)
    decimals: list[float] = orjson.loads(orjson.dumps(narrow, option=orjson.OPT_SERIALIZE_NUMPY))
    for position in (~np.isfinite(narrow)).nonzero()[0]:  # In JSON they became null.
        decimals[position] = float(narrow[position])
    return decimals


def one_as_written(value: float) -> float:
    return float(str(np.float32(value)))
