"""Bytes that each format version wrote must open, whole, in this release."""

import msgspec
import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

from streameval.core import references
from streameval.core.envelope import Newer
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.panes import View
from streameval.monitor.formats import ENTRY
from tests.formats import stored

VERSIONS = range(1, ENTRY.version + 1)


def golden(version, name):
    return (stored.GOLDEN / f"v{version}" / f"{name}.bin").read_bytes()


def check(rows):
    for row in rows:
        events = [
            event
            for event in stored.EVENTS
            if row.series.value in ("", event["country"]) and (not row.span or event["timestamp"] >= row.span.start_ms)
        ]
        labelled = [(e["label"], e["score"], e["weight"]) for e in events if e["label"] is not None]
        labels, scores, weights = np.transpose(labelled)
        matrix = metrics.confusion_matrix(labels, scores >= stored.THRESHOLD, sample_weight=weights)
        assert [row.thresholds[0][cell] for cell in ("tn", "fp", "fn", "tp")] == matrix.ravel().tolist()
        assert row.values["unlabelled"] == len(events) - len(labelled)
        assert row.values["log_loss"] == approx(metrics.log_loss(labels, scores, sample_weight=weights))
        auc = metrics.roc_auc_score(labels, scores, sample_weight=weights)
        assert row.values["roc_auc"] == approx(auc, abs=row.values["roc_auc_error_bound"] + 1e-9)
    return len(rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_deltas_and_snapshots(version):
    snapshot = msgspec.msgpack.decode(golden(version, "snapshot"))
    for state in (stored.from_deltas(golden(version, "delta")), stored.from_snapshot(snapshot)):
        assert check(stored.rows(state)) == 12
        assert (state.ledger.next_offsets, state.panes.rejected) == ({"scores": {0: 62}}, {"malformed": 2})
        assert state.ledger.source.mapping == {"segment": ["country"], "weight": ["weight"]}
    assert check(stored.rows(stored.from_deltas(golden(version, "delta"), golden(version, "drop")))) == 4


@pytest.mark.parametrize("version", VERSIONS)
def test_references(version):
    view = View("all", None, references.load(golden(version, "reference")), None)
    assert check(Reporter(Plan(lambda _: [stored.THRESHOLD])).rows([view])) == 3


def test_a_later_version_is_refused_by_name():
    data = golden(ENTRY.version, "delta")
    with pytest.raises(Newer, match=f"format version {ENTRY.version + 1}"):
        ENTRY.unseal(data[:4] + bytes([ENTRY.version + 1]) + data[5:])
