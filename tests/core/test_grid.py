from decimal import Decimal

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streameval.core.histogram import grid


def test_every_edge_is_the_double_nearest_a_short_decimal():
    small = {Decimal(digits).scaleb(-power) for digits in range(100, 1000) for power in range(5, 15)}
    large = {Decimal(digits).scaleb(power) for digits in range(1000, 10_000) for power in range(-3, 6)}
    positive = small | large | {Decimal(step) / 10_000 for step in range(10_001)} | {Decimal(10**9)}
    decimals = positive | {-value for value in positive} | {1 - value for value in small}
    assert grid.EDGES.tolist() == sorted({-np.inf, np.nextafter(1, 2), np.inf, *map(float, decimals)})


def test_the_table_agrees_with_a_search_on_both_sides_of_every_edge():
    edges = grid.EDGES[1:-1]
    scores = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
    assert np.array_equal(grid.bins_of(scores), np.searchsorted(grid.EDGES, scores, "right") - 1)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_finite_score_lies_in_its_bin(scores):
    scores = np.resize([*scores, -0.0], 5000)
    bins = grid.bins_of(scores)
    assert ((grid.EDGES[bins] <= scores) & (scores < grid.EDGES[bins + 1])).all()
