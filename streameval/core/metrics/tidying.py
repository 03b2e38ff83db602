"""From the core's floats to the values that are reported: one at a time, or in columns."""

from math import isfinite
from typing import Any, cast

import numpy as np

from streameval.core.arrays import Floats

_POWERS = np.array([float(10**power) for power in range(23)])  # Those that a double holds exactly.


def tidy(value: float, rounded: bool = True) -> float | None:
    """Undefined becomes None. Twelve digits hide the last bits, which depend on how events were batched."""
    if isinstance(value, int):
        return value
    if not isfinite(value):
        return None
    return float(value) if value.is_integer() or not rounded else float(f"{value:.12g}")


@np.errstate(all="ignore")
def tidied(values: Floats, exact: Any = False) -> list[list[float | None]]:
    """What `tidy` gives for each, which is asked only where arithmetic could round otherwise than decimal text."""
    finite = np.isfinite(values)
    kept = exact | (values == np.rint(values))
    powers = 11 - np.floor(np.log10(np.abs(values)))
    scales = _POWERS.take(powers.astype(np.int64), mode="clip")
    digits = np.rint(scaled := values * scales)
    found = np.where(kept, values, digits / scales).astype(object)
    doubtful = finite & ~kept & ((powers < 0) | (powers >= len(_POWERS)) | (np.abs(scaled - digits) > 0.499))
    found[doubtful], found[~finite] = list(map(tidy, values[doubtful].tolist())), None
    return cast(list[list[float | None]], found.tolist())


def by_series(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """The tidy values of each series. A threshold must keep every digit."""
    floats = [name for name, column in columns.items() if column.dtype.kind == "f"]
    exact = np.array([name.endswith("threshold") for name in floats])[:, None]
    lines = tidied(np.array([columns[name] for name in floats]), exact) if floats else []
    of_floats = dict(zip(floats, lines, strict=True))
    lists = [of_floats.get(name) or column.tolist() for name, column in columns.items()]
    return [dict(zip(columns, line, strict=False)) for line in zip(*lists, strict=True)]
