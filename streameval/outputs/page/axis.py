"""A score axis that spreads out whatever the scores are. Its bars end on grid edges, so their counts are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.histogram import grid

_MOST_BARS = 64
_TAIL = 0.002  # The share at each end that may lie beyond the axis, where it counts in the end bar.
_CURVE_MUST_GAIN = 1.5  # A linear axis is easier to read, so another must fill this many times more bars.
_TICK_GAP = 0.08
_POWERS = 10.0 ** np.arange(9, -13, -1)


class Population(NamedTuple):
    """The scores of one class. Bins may come in any order, and may repeat."""

    bins: Ints
    mass: Floats


@dataclass(frozen=True)
class Axis:
    scale: str
    edges: Floats
    stretch: Callable[[Floats], Floats]
    round_scores: Floats  # Candidates for ticks, the roundest first.

    def place(self, scores: Floats) -> Floats:
        """From 0 at the left end to 1 at the right."""
        left, right = self.stretch(self.edges[[0, -1]])
        places: Floats = (self.stretch(scores.clip(self.edges[0], self.edges[-1])) - left) / (right - left)
        return places.round(4)

    def shares(self, population: Population) -> Floats:
        bars = grid.bins_of(self.edges[1:-1]).searchsorted(population.bins, "right")
        shares: Floats = np.bincount(bars, population.mass, len(self.edges) - 1) / population.mass.sum()
        return shares

    def round_thresholds(self) -> Floats:
        """Those that a person would type: hundredths of its length, and on a curved axis any with one digit."""
        low, high = self.edges[[0, -1]].tolist()
        step = 10.0 ** ceil(log10((high - low) / 250))
        found = np.arange(ceil(low / step), floor(high / step) + 1) * step
        if self.scale != "linear":
            digits = np.outer(np.arange(1, 10), _POWERS).ravel()
            found = np.concatenate([found, digits, -digits, 1 - digits if self.scale == "log-odds" else []])
        return _on_grid(found[(found >= low) & (found <= high)])

    def ticks(self) -> list[tuple[float, float]]:
        """Places and their scores."""
        scores = self.round_scores[(self.round_scores >= self.edges[0]) & (self.round_scores <= self.edges[-1])]
        chosen: list[tuple[float, float]] = []
        for place, score in zip(self.place(scores).tolist(), scores.tolist(), strict=True):
            if all(abs(place - taken) >= _TICK_GAP for taken, _ in chosen):
                chosen.append((place, round(score, 14)))
        return sorted(chosen)


def histogram(populations: dict[str, Population]) -> tuple[Axis, dict[str, Any]]:
    """Each population that has any mass, as shares of itself: a rare class is as visible as a common one."""
    present = {name: found for name, found in populations.items() if found.mass.sum() > 0}
    axis = _fitted(list(present.values())) if present else _linear(0, 1)
    return axis, {
        "scale": axis.scale,
        "edges": axis.edges,
        "places": axis.place(axis.edges),
        "ticks": axis.ticks(),
        "shares": {name: axis.shares(found).round(5) for name, found in present.items()},
    }


def _fitted(populations: Sequence[Population]) -> Axis:
    scores = grid.EDGES[np.concatenate([found.bins for found in populations])].clip(-1e9, 1e9)
    mass = np.concatenate([found.mass / found.mass.sum() for found in populations])

    def bulk(values: Floats, among: Any) -> list[float]:
        ends = np.quantile(values[among], [_TAIL, 1 - _TAIL], weights=mass[among], method="inverted_cdf")
        return [float(end) for end in ends]

    def bars_filled(axis: Axis) -> float:
        shares = np.concatenate([axis.shares(found) for found in populations])
        return float(np.exp(-shares[shares > 0] @ np.log(shares[shares > 0]) / len(populations)))

    low, high = bulk(scores, mass > 0)
    probabilities = scores.min() >= 0 and scores.max() <= 1
    if probabilities and (high == low or high - low > 0.5):
        low, high = 0, 1
    linear = _linear(low, high, ends_at_high=bool(probabilities and high == 1))
    inner = (mass > 0) & (scores != 0) & ((scores != 1) | (not probabilities))
    if not inner.any():
        return linear
    curved = _log_odds(*bulk(scores, inner)) if probabilities else _log(low, high, bulk(abs(scores), inner)[0])
    return curved if len(curved.edges) > 2 and bars_filled(curved) > _CURVE_MUST_GAIN * bars_filled(linear) else linear


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-3))


def _on_grid(scores: Floats) -> Floats:
    """The nudge keeps a product such as 3 * 0.1 from falling just short of its edge."""
    return np.unique(grid.EDGES[grid.bins_of(scores + abs(scores) * 1e-15).clip(1)])


def _linear(low: float, high: float, *, ends_at_high: bool = True) -> Axis:
    """Bars of a round width, so that whole-numbered scores fill them evenly."""
    if low == high:
        low, high = low - abs(low) / 2, high + abs(high) / 2
    ends = grid.bins_of(np.array([low, high])).clip(1, grid.BINS - 2)
    step = _round_step(max((high - low) / _MOST_BARS, *(grid.EDGES[ends + 1] - grid.EDGES[ends])))
    first, last = floor(low / step + 1e-6), floor(high / step + 1e-6) + (not ends_at_high)
    tick = _round_step((last - first) * step / 10)
    ticks = np.arange(floor(low / tick), ceil(high / tick) + 1, dtype=np.float64) * tick
    edges = _on_grid(np.arange(first, last + 1, dtype=np.float64) * step)
    return Axis("linear", edges, lambda scores: scores, ticks)


def _multiples(log_range: float) -> list[int]:
    """Powers of ten alone are too few ticks on a short axis."""
    return [1] if log_range > 7 else [1, 5, 2]


def _log_odds(low: float, high: float) -> Axis:
    def stretch(scores: Floats) -> Floats:
        return np.log(scores / (1 - scores))

    # Whole numbers at the ends keep a live axis still.
    left, right = stretch(np.array([low, high]))
    steps = np.linspace(floor(left), floor(right) + 1, _MOST_BARS - 8)
    edges = _on_grid((1 / (1 + np.exp(-steps))).clip(1e-12, 1 - 1e-12))
    small = np.outer(_multiples(right - left), _POWERS[_POWERS < 1]).ravel()
    return Axis("log-odds", edges, stretch, np.append(0.5, np.column_stack([small, 1 - small])))


def _log(low: float, high: float, smallest: float) -> Axis:
    """Logarithmic on both sides of zero, and linear among the `smallest` magnitudes."""

    def stretch(scores: Floats) -> Floats:
        return np.arcsinh(scores / smallest)

    left, right = stretch(np.array([low, high]))
    edges = _on_grid(np.sinh(np.linspace(floor(left), floor(right) + 1, _MOST_BARS - 8)) * smallest)
    return Axis("logarithmic", edges, stretch, np.append(0, np.outer(_multiples(right - left), [_POWERS, -_POWERS])))
