"""The recipe for a CI gate, run as it is written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.support.replica import streameval

RECIPE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text().partition("## A CI gate")[2]


@pytest.mark.parametrize(("noise", "status"), [(0.01, 0), (0.3, 3)])
def test_the_gate_stops_only_a_worse_candidate(tmp_path, noise, status):
    """The worse one loses 0.015 of AUC, which only a paired test can show."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 2000)
    old = random.normal(1.6 * labels)
    scores = 1 / (1 + np.exp(-np.array([old, random.normal(old + 0.02 * labels, noise)])))
    header, command = (re.search(rf"```{kind}\n(.*?)```", RECIPE, re.DOTALL)[1] for kind in ("csv", "sh"))
    np.savetxt(tmp_path / "holdout.csv", np.c_[labels, scores.T], "%g", ",", header=header.split()[0], comments="")
    _, *words = shlex.split(command.replace("\\\n", "").replace("holdout", str(tmp_path / "holdout")))
    done = streameval(*words, status=status)
    assert ("roc_auc_difference_high<0: it is -0.00" in done.stderr) == bool(status)
    assert "model=candidate" in done.stdout
    assert (tmp_path / "holdout.html").exists()
