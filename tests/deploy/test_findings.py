"""Stories that must raise one alert, or none. The rules only relay findings, so `evaluate` tells them, by the hour."""

import json
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from streameval.cli import evaluate
from streameval.cli.parser import parse
from streameval.units import HOUR

START_MS = 1_704_067_200_000


def hour(auc=0.8, *, positives=300, negatives=700, shift=0, constant=False, labelled=1):
    """Each class is spread evenly over a normal curve, so the AUC has no noise."""
    gap = 2**0.5 * NormalDist().inv_cdf(auc)
    signals = [NormalDist(mean).inv_cdf((n + 0.5) / size) for mean, size in [(gap, positives), (0, negatives)]
               for n in range(size)]  # fmt: skip
    scores = 1 / (1 + np.exp(gap / 2 - np.array(signals) - shift))
    labels = pd.Series([1] * positives + [0] * negatives, dtype="Int64")
    return pd.DataFrame(
        {"score": 0.37123 if constant else scores, "label": labels.where(labels.index % 10 < 10 * labelled)}
    )


WELL, ONE_CLASS = [hour()] * 6, hour(positives=0, negatives=1000)
FEW = {"positives": 10, "negatives": 990}
STORIES = {
    "healthy": (WELL * 2, []),
    "a drop": ([*WELL, hour(0.65)], ["auc_dropped"]),
    "a drop after an undefined value": ([*WELL, ONE_CLASS, hour(), hour(), hour(0.5)], ["auc_dropped"]),
    "a drop that an undefined value interrupts": ([*WELL, hour(0.6), ONE_CLASS, hour(0.6)], ["auc_dropped"]),
    "a drop too small to matter": ([*WELL, hour(0.78, positives=6000, negatives=14_000)], []),
    "a drop with few positives": ([hour(**FEW)] * 6 + [hour(0.4, **FEW)], []),
    "a drop to a constant score": ([*WELL, hour(constant=True)], ["scores_tied"]),
    "always low": ([hour(0.45)] * 2, ["auc_low"]),
    "low within the noise": ([hour(0.57, positives=40)] * 2, []),
    "always constant": ([hour(constant=True, positives=900, negatives=900)] * 2, ["auc_unresolved"]),
    "recall fell": ([*WELL, hour(shift=-1)], ["recall_dropped"]),
    "a class has gone": ([*WELL, ONE_CLASS, ONE_CLASS], ["auc_missing"]),
    "coverage dipped": ([*WELL, hour(labelled=0.9), hour(labelled=0.9)], []),
}


@pytest.mark.parametrize(("hours", "kinds"), STORIES.values(), ids=STORIES)
def test_what_holds_at_the_end(hours, kinds, tmp_path, capfd):
    events = pd.concat(each.assign(timestamp=START_MS + number * HOUR) for number, each in enumerate(hours))
    events.to_parquet(path := tmp_path / "events.parquet")
    evaluate.main(parse(["evaluate", str(path), "--step", "1h", "--show", "findings", "--format", "json"], {})[1])
    found = map(json.loads, capfd.readouterr().out.splitlines())
    assert [finding["kind"] for finding in found if finding["until"] is None] == kinds
