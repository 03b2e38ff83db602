"""Rows as gauges."""

import numpy as np

from streameval.core.batch import Batch
from streameval.core.histogram import counting
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs.prometheus import gauges, samples


def rows_of(weights):
    batch = Batch(np.array([0.2, 0.4, 0.6, 0.8]), np.array([0, 1, 0, 1], np.uint8), np.zeros(4, int), weights=weights)
    return Reporter(Plan()).rows([View("1h", None, {Series(): counting.count(batch, [], [])}, None)])


def test_only_a_series_with_weights_has_gauges_by_count(promtool):
    catalogue, by_count = (
        samples.Catalogue(()),
        {f"{name}_by_count_ratio" for name in ("roc_auc", "precision", "recall")},
    )
    for weights, expected in ((None, set()), (np.ones(4), set()), (np.arange(1.0, 5), by_count)):
        text = gauges.render(rows := rows_of(weights)).decode()
        assert promtool("check", "metrics", stdin=text) == ""
        assert {name for name in by_count if f"streameval_{name}{{" in text} == expected
        backfilled = {catalogue.names[id_].metric for id_ in catalogue.scrape(0, rows).ids}
        assert {name for name in backfilled if "by_count" in name} == expected
    assert 'streameval_roc_auc_by_count_ratio{window="1h"} 0.75\n' in text
