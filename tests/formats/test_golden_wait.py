"""A join's wait for labels, as a delta and the ledger store it."""

import msgspec

from streameval.monitor import ledger
from streameval.monitor.formats import ENTRY, Ledger
from streameval.units import DAY
from tests.formats import stored


def test_the_wait_outlives_deltas_that_lack_it():
    counts, kept = ENTRY.unseal((stored.GOLDEN / "v1" / "delta-join-wait.bin").read_bytes()), Ledger()
    ledger.enter(kept, counts)
    ledger.enter(kept, msgspec.structs.replace(counts, join_wait_ms=0))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(kept))["join_wait_ms"] == 90 * DAY
