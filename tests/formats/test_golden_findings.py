"""A snapshot with a finding that holds, and its outages."""

import msgspec
import pytest

from streameval import planning
from streameval.config import Config
from streameval.monitor import snapshots, stored_findings
from streameval.units import MINUTE
from tests.findings.scripted import NOON, Scripted, fault
from tests.formats import stored


def kept():
    records = msgspec.msgpack.decode((stored.GOLDEN / "v1" / "snapshot-findings.bin").read_bytes())
    panes = planning.live_panes(stored.CONFIG.results)
    return snapshots.restore(snapshots.manifest_in(records), records, panes).findings


def test_a_judge_goes_on_from_it():
    script = fault(where="de", auc=0.7, recall=0.2)
    monitor = Scripted(script, now=NOON + 45, born=NOON - 20, warm=0, kept=kept())
    results = Config.of({"window": ["5m", "1h"]}).results
    assert stored_findings.capture(monitor.judge, results) == kept()
    (finding,) = monitor.run(10).judge.findings
    assert monitor.found == [("auc_dropped", "de")]
    assert (finding.lead.baseline, finding.since_ms) == (pytest.approx(0.9), NOON * MINUTE)


def test_a_kind_from_a_later_release_is_left_out():
    (known,) = (findings := kept()).faults
    findings.faults.append(msgspec.structs.replace(known, symptom=("later", *known.symptom[1:])))
    assert len(Scripted(now=NOON + 45, warm=0, kept=findings).found) == 1
