"""Scores of many shapes, and slow, obvious answers to check against."""

import numpy as np
from hypothesis import strategies as st

from streameval.core.histogram import grid


def _sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


SHAPES = {
    "probabilities": _sigmoid,
    "crowded near 0": lambda logits: _sigmoid(2 * logits - 12),
    "crowded near 1": lambda logits: _sigmoid(2 * logits + 12),
    "logits": lambda logits: 3 * logits,
    "credit scores": lambda logits: np.round(650 + 40 * logits),
    "few values": lambda logits: np.round(_sigmoid(logits), 1),
}


def sample(rng, size, shape="probabilities", base_rate=0.3):
    labels = (rng.random(size) < base_rate).astype(int)
    labels[:2] = 0, 1
    return SHAPES[shape](rng.normal(size=size) + 1.2 * labels - 0.5), labels


def snapped(scores):
    """Each score at its bin's lower edge, where binning loses nothing."""
    return grid.EDGES[np.searchsorted(grid.EDGES, scores, "right") - 1]


@st.composite
def samples(draw, shapes=tuple(SHAPES)):
    """Scores, labels of both classes, and weights or None."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([4, 30, 500, 5000]))
    scores, labels = sample(rng, size, draw(st.sampled_from(shapes)), draw(st.sampled_from([0.02, 0.3, 0.9])))
    return scores, labels, rng.lognormal(0, 2, size) if draw(st.booleans()) else None


def delong_variance(scores, labels):
    """From the table of all pairs."""
    positives, negatives = scores[labels == 1], scores[labels == 0]
    wins = (positives[:, None] > negatives) + 0.5 * (positives[:, None] == negatives)
    return wins.mean(axis=1).var(ddof=1) / len(positives) + wins.mean(axis=0).var(ddof=1) / len(negatives)
