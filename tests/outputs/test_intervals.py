"""Intervals and sums as the command line shows them."""

import json
import re

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from tests.support.replica import json_rows, streameval


def test_the_card_the_table_and_the_page_include_the_binning_bound(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    scores = 0.500001 + (rng.random(400) + labels / 2) / 1e5
    text = "score,label,c\n" + "".join(f"{score},{label},x\n" for score, label in zip(scores, labels, strict=True))
    shown = streameval("evaluate", "-", "--segment", "c", "--report", tmp_path / "p.html", stdin=text.encode()).stdout
    truth = roc_auc_score(labels, scores)
    for pattern in (r"AUC +([\d.]+) ± ([\d.]+)", r"c=x +200 +200 +([\d.]+) +([\d.]+)"):
        auc, margin = map(float, re.search(pattern, shown).groups())
        assert auc + 0.3 < truth <= auc + margin
    low, high = json.loads(re.search(r'"interval":(\[.*?\])', (tmp_path / "p.html").read_text())[1])
    assert low <= truth <= high


@pytest.mark.parametrize("weights", [[0.1, 0.2, 0.7], [0.1, 0.2, 0.7, 1e9 / 3]])
def test_what_rounding_leaves_of_a_corrected_weight_does_no_harm(weights):
    events = [{"score": 0.1, "label": 0, "w": 1}, {"score": 0.2, "label": 0, "w": 3}]
    first = [{"score": 0.9, "label": 0, "w": w, "streameval": {"weight": w}} for w in weights]
    final = [{"score": 0.9, "label": 1, "w": w} for w in weights]
    marks = [{"weight": w, "replaces": "negative", "replaced_weight": w} for w in weights]
    corrections = [event | {"streameval": mark} for event, mark in zip(final, marks, strict=True)]

    def results(lines):
        (row,) = json_rows("evaluate", "-", "--weight", "w", stdin="\n".join(map(json.dumps, lines)).encode())
        return [row[name] for name in ("log_loss", "brier", "mean_score", "effective_negatives", "negatives")]

    assert results(events + first + corrections) == approx(results(events + final))
