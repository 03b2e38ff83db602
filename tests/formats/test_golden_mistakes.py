"""A delta and a snapshot with mistakes, of a group that has gained a segment. Running this module writes them."""

import msgspec

from streameval.core.windows.schedule import EVER, Span
from streameval.kafka.ranges import Range
from streameval.monitor import snapshots
from streameval.monitor.formats import ENTRY, Counts, Manifest
from tests.core.test_corrections import NOW_MS, SOURCE
from tests.core.test_mistakes import Group
from tests.formats import stored

FILE = stored.GOLDEN / "v1" / "mistakes.bin"


def write():
    group, deltas = Group(), []
    for first_offset, segments, age_ms in ((0, None, 9000), (30, ["country"], 0)):
        for n in range(first_offset, first_offset + 30):
            group.add(n / 100, 0, age_ms=age_ms)
        if segments:
            group.correct(group.events[29], 1)
        group.end_batch()
        counts = Counts(SOURCE, [Range("joined", 0, first_offset, group.offset)], NOW_MS, segments=segments)
        deltas.append(ENTRY.seal(counts.holding(group.counter.flush())))
    state, writer = stored.from_deltas(*deltas), snapshots.SnapshotWriter()
    state.panes.advance(NOW_MS)
    records = dict(writer.changes(Manifest(NOW_MS, "", 2, state.ledger, {}, writer.capture(state.panes))))
    FILE.write_bytes(msgspec.msgpack.encode([deltas, records]))


def test_mistakes_and_breakdowns_open_whole():
    deltas, records = msgspec.msgpack.decode(FILE.read_bytes())
    for state in (stored.from_deltas(*deltas), stored.from_snapshot(records)):
        state.panes.lists_mistakes = True
        view = state.panes.views(NOW_MS)[-1]
        (mistakes,) = view.mistakes.values()
        negatives = [(0, n / 100, NOW_MS, 0, n, f"id{n}") for n in range(59, 49, -1)]
        assert mistakes.worst() == [*negatives, (1, 0.29, NOW_MS - 9000, 0, 29, "id29")]
        assert view.partial == {"country": Span(NOW_MS - 8000, EVER.end_ms)}
        assert state.ledger.breakdowns["country"].offsets == {0: [(0, 30)]}


if __name__ == "__main__":
    write()
