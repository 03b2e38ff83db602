"""What a monitor must export for weighted events, worked out with none of its code."""

import collections
import math
import sys
from typing import NamedTuple

from tests.kafka.tally import THRESHOLDS

OPTIONS = ["--segment", "region", "--weight", "weight", *(w for x in THRESHOLDS for w in ("--threshold", str(x)))]
WEIGHTS = (0.25, 1, 1, 3, 10)  # Their sums are exact in floating point, so cells can be compared exactly.


class Event(NamedTuple):
    model: str
    region: str
    label: int | None
    score: float
    weight: float


def expected(events):
    """From how often each `Event` came: counts by (model, region, what is counted), and log loss by the first two."""
    counts, losses, weights = collections.Counter(), collections.Counter(), collections.Counter()
    for (model, region, label, score, weight), times in events.items():
        for part in (None, region):
            counts[model, part, {0: "negative", 1: "positive", None: "unlabelled"}[label]] += times
            if label is None:
                continue
            for threshold in THRESHOLDS:
                cell = [["tn", "fp"], ["fn", "tp"]][label][score >= threshold]
                counts[model, part, f"{cell}@{threshold}"] += times * weight
            likelihood = max(score if label else 1 - score, sys.float_info.epsilon)
            losses[model, part] -= times * weight * math.log(likelihood)
            weights[model, part] += times * weight
    return counts, {series: loss / weights[series] for series, loss in losses.items()}


def log_losses(scrape, window):
    samples = scrape.select("log_loss", window=window) + scrape.select("segment_log_loss", window=window)
    return {(sample.labels["model"], sample.labels.get("value")): sample.value for sample in samples}
