"""The paired comparison, against DeLong's on exact ranks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import roc_auc_score

from streameval.core.batch import MODEL, NO_LABEL, Batch, Coded
from streameval.core.histogram.keys import PAIRS, SUBKEY_MASK
from streameval.core.histogram.sparse import merge
from tests.support.pairs import SHAPES, batch_of, compared, contests, counted, equal_models, exact_stderr, excludes_zero

STDERR = "roc_auc_difference_stderr"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_standard_error_is_delongs(shape, rng):
    for size, correlation in [(600, 0.9), (10_000, 0), (10_000, 0.9), (10_000, 0.99)]:
        scores, labels = equal_models(rng, size, shape, correlation)
        found = compared(scores, labels)
        assert found["roc_auc_paired"] == 1
        assert found[STDERR] == approx(exact_stderr(scores, labels), rel=0.1)


def test_scores_on_other_scales_and_rare_large_disagreements(rng):
    scores, labels = equal_models(rng, 10_000, correlation=0.999)
    scores[:, 1] = np.round(300 + 550 * scores[:, 1] ** 2)
    scores[:100, 0] = 0
    assert compared(scores, labels)[STDERR] == approx(exact_stderr(scores, labels), rel=0.03)


def test_equal_models_differ_about_one_time_in_twenty(rng):
    # So few trials tell only a gross error. The benchmarks run thousands.
    trials = [compared(*equal_models(rng, 400, shape, 0.95)) for shape in ("balanced", "integer") for _ in range(150)]
    assert 6 <= sum(map(excludes_zero, trials)) <= 25


def test_identical_models_have_no_difference_and_next_to_no_interval(rng):
    scores, labels = equal_models(rng, 5000)
    found = compared(scores[:, [0, 0]], labels)
    assert found["roc_auc_difference"] == 0 and 0 <= found["roc_auc_difference_high"] < 1e-5


@pytest.mark.parametrize("spread", [1e-5, 1e-4, 1e-3])
def test_the_interval_covers_what_binning_hides(spread, rng):
    scores, labels = equal_models(rng, 20_000)
    scores[:, 1] = 0.5 + spread * scores[:, 0]  # The same order, and so the same true AUC.
    found = compared(scores, labels)
    assert found["roc_auc_difference"] < -1e-3 and found["roc_auc_paired"] and not excludes_zero(found)


@pytest.mark.parametrize("missing", ["one", "half", "the high scores", "of each", "all"])
def test_events_that_lack_a_score_count_as_independent(missing, rng):
    scores, labels = equal_models(rng, 10_000, correlation=0.99)
    first_half = np.arange(len(labels)) < 5000
    rows = {"one": 0, "the high scores": scores[:, 0] > 0.8}.get(missing, first_half)
    scores[rows, 1] = np.nan
    scores[{"of each": slice(8000, None), "all": ~first_half}.get(missing, []), 0] = np.nan
    found = compared(scores, labels)
    assert found["roc_auc_paired"] == (missing != "all")
    assert found[STDERR] == approx(exact_stderr(scores, labels), rel=0.03)


def test_with_weights_it_is_the_bootstraps(rng):
    scores, labels = equal_models(rng, 2000, correlation=0.95)
    weights = rng.lognormal(0, 1, len(labels))
    differences = [
        np.subtract(*(roc_auc_score(labels, column, sample_weight=resampled) for column in scores.T))
        for resampled in weights * rng.poisson(size=(200, len(labels)))
    ]
    assert compared(scores, labels, weights=weights)[STDERR] == approx(np.std(differences), rel=0.15)


def test_cells_add_and_subtract_exactly_even_if_the_champion_changes(rng):
    scores, labels = equal_models(rng, 3000)
    countries = {"country": Coded(rng.integers(0, 2, len(labels)), ["br", "de"])}
    right = batch_of(scores, labels, segments=countries)
    wrong = replace(right, classes=rng.integers(0, NO_LABEL + 1, len(labels)).astype(np.uint8))
    taken_back = replace(wrong, signs=np.full(len(labels), -1))
    expected = counted(right)
    for series, cells in counted(wrong, right.take(slice(1000)), taken_back, right.take(slice(1000, None))).items():
        found, wanted = (each[each.keys & SUBKEY_MASK >= PAIRS] for each in (cells, expected[series]))
        assert np.array_equal(found.keys & SUBKEY_MASK, wanted.keys & SUBKEY_MASK)
        assert np.array_equal(found.counts, wanted.counts)
    before, after = counted(wrong), counted(taken_back, right, champion="b")
    assert contests({series: merge([before[series], after[series]]) for series in before}) == contests(expected)
    in_brazil = countries["country"].codes == 0
    assert contests(expected)["bbr"] == compared(scores[in_brazil], labels[in_brazil])


@pytest.mark.parametrize("models", [4, 5])
def test_up_to_four_scores_the_champion_can_be_chosen_afterwards(models, rng):
    scores, labels = equal_models(rng, 2000, models=models)
    histograms = counted(batch_of(scores, labels), champion="c")
    for champion in "cd":
        for name, found in contests(histograms, champion).items():
            assert found["roc_auc_paired"] == (models == 4 or "c" in (name, champion))
            if found["roc_auc_paired"]:
                pair = scores[:, ["abcde".index(name), "abcde".index(champion)]]
                assert found[STDERR] == approx(exact_stderr(pair, labels), rel=0.02)


def test_pairs_with_events_that_the_champion_has_lost_are_not_used(rng):
    batch = batch_of(*equal_models(rng, 2000))
    (champion, recent), _ = counted(batch.take(slice(500))).items()
    assert contests(counted(batch) | {champion: recent})["b"]["roc_auc_paired"] == 0


def test_rows_that_share_an_id_are_paired_where_they_are_counted_together(rng):
    scores, labels = equal_models(rng, 3000, correlation=0.99)
    ids, models = np.divmod(rng.permutation(scores.size)[100:], 2)  # In any order, and some are missing.
    hosts = rng.integers(0, 2, len(ids))
    batch = Batch(
        scores[ids, models],
        labels[ids],
        by={MODEL: Coded(models, "ab")},
        segments={"host": Coded(hosts, "01")},
        ids=Coded(ids, range(len(labels))),
    )
    found = contests(counted(batch))
    for name, rows in {"b": slice(None), "b1": hosts == 1}.items():
        seen = np.full(scores.shape, np.nan)
        seen[ids[rows], models[rows]] = batch.scores[rows]
        assert found[name][STDERR] == approx(exact_stderr(seen, labels), rel=0.05)
    assert contests(counted(replace(batch, weights=1.0 + models)))["b"]["roc_auc_paired"] == 0


ODD_SCORES = st.sampled_from([np.nan, -1e300, -1, -1e-300, 0, 0.5, 0.50001, 0.5001, 0.51, 1 - 1e-16, 1, 7, 1e300])
ODD_WEIGHTS = st.sampled_from([0, 1e-200, 1, 1, 3, 1e12])


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(ODD_SCORES, ODD_SCORES, st.integers(0, 1), ODD_WEIGHTS, st.sampled_from([1] * 9 + [-1])), min_size=8
    ),
    st.booleans(),
)
def test_odd_events_give_an_interval_round_the_difference_or_none(events, weighted):
    *scores, labels, weights, signs = np.array([(0.3, 0.3, 1, 1, 1), (0.2, 0.4, 0, 1, 1), *events]).T
    columns = {"weights": weights if weighted else None, "signs": signs.astype(int)}
    found = compared(np.transpose(scores), labels.astype(np.uint8), **columns)
    if found["roc_auc_difference_low"] is not None:
        assert found["roc_auc_difference_low"] <= found["roc_auc_difference"] <= found["roc_auc_difference_high"]
