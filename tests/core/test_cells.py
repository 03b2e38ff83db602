import collections

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streameval.core.histogram.codec import pack, unpack
from streameval.core.histogram.sparse import SparseHistogram, Sum, merge

keys = st.integers(0, 40) | st.integers(0, 2**50)
tallies = st.dictionaries(keys, st.integers(-3, 3).filter(bool) | st.integers(1, 2**50), max_size=40)


def cells_of(tally, weighted=False):
    keys = np.array(sorted(tally), np.int64)
    counts = np.array([tally[key] for key in keys], np.int64)
    return SparseHistogram(keys, counts, counts * 1.0 if weighted else None)


def tally_of(cells):
    assert (np.diff(cells.keys) > 0).all()
    return dict(zip(cells.keys.tolist(), cells.counts.tolist(), strict=True))


@given(st.lists(st.tuples(tallies, st.booleans()), max_size=6))
def test_merge_adds_like_a_dictionary(parts):
    expected = collections.Counter()
    for tally, _ in parts:
        expected.update(tally)
    cells = [cells_of(*part) for part in parts]
    for total in (merge(cells), merge([merge(cells[2:]), merge(cells[:2])]), Sum(cells[::-1]).total()):
        assert tally_of(total) == {key: count for key, count in expected.items() if count}
        assert total.mass.tolist() == total.counts.tolist()


@given(tallies, tallies)
def test_subtraction_undoes_addition(first, second):
    assert tally_of(merge([merge([cells_of(first), cells_of(second)]), -cells_of(second)])) == first


@given(tallies, st.booleans())
def test_packing_loses_nothing(tally, weighted):
    cells = cells_of(tally, weighted)
    unpacked = unpack(pack(cells))
    assert tally_of(unpacked) == tally and np.array_equal(unpacked.weights, cells.weights)
