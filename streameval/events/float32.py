"""A 32-bit float means the shortest decimal that gives its bits. Merely widened, 0.29 would fall below 0.29."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from streameval.core.arrays import Floats
from streameval.core.histogram import grid

_STEP = 2.0**-23


def as_written(values: Any) -> list[float]:
    """From an array of float32, or from floats that were widened from such."""
    narrow = np.ascontiguousarray(values, np.float32)
    decimals: list[float] = orjson.loads(orjson.dumps(narrow, option=orjson.OPT_SERIALIZE_NUMPY))
    for position in (~np.isfinite(narrow)).nonzero()[0]:  # In JSON they became null.
        decimals[position] = float(narrow[position])
    return decimals


def widened(values: Any, thresholds: Sequence[float]) -> Floats:
    """For long columns. Finding the decimal is slow, and matters only next to an edge or a threshold."""
    found = np.array(values, np.float64)
    finite = np.where(np.isfinite(found), found, 0)
    near = grid.bins_of(finite * (1 - _STEP)) != grid.bins_of(finite * (1 + _STEP))
    with np.errstate(over="ignore"):
        near |= np.isin(found, np.array(thresholds, np.float32))
    found[near] = as_written(found[near])
    return found


def one_as_written(value: float) -> float:
    return float(str(np.float32(value)))
