"""History's bytes as version 1 wrote them. `python -m tests.formats.test_golden_history` wrote the file."""

import contextlib
from types import SimpleNamespace

import msgspec

from streameval import planning
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.panes import Window
from streameval.core.windows.schedule import Span
from streameval.kafka.transactions import AWAIT_DELIVERY
from streameval.monitor.formats import ENTRY, Windows
from streameval.monitor.history.formats import NAMES, ROOT, ROOT_KEY
from streameval.monitor.history.reading import HistoryReader
from streameval.monitor.history.state import History
from streameval.monitor.history.writer import Update
from streameval.units import DAY, HOUR
from tests.formats import stored
from tests.formats.test_golden import check, golden

PATH = stored.GOLDEN / "v1" / "history.bin"
LOST_INPUT = (
    "5345564c0100d88f26e24501000028b52ffd6045006d0700e2cf322890a939db682fcab0ee2f3e6d56a3abe819b0f4494a372591dbb21299"
    "a4941cb93b69d870668a3b32aa004021e170bdc2511f53e7bf26504422adf0a362fe6b2f11e389307e264fc8e2f351d9e650d384c305b75f"
    "a41cae57b6aca86b20311e97750c96bd704c0e974b77c60d8df3b67b5627ec7d0e8d2feba22e11e39259191e29ff98070935ce0c719af74d"
    "1c6f7d8ff5be89a4dcf5b6ec887169cad6ca3aa4d089b84c20f5e9efedfa46468805a7ab29ef2ff649ba07d7168c60402080a1a12f9ba1df"
    "6d2719e19d840b00879af8831970b38056b71c6ea095ba25a9fdc62400d4588cba2370987b"
)


class Log(list):
    """A topic's keys and values, by offset."""

    name = "golden-history"

    @contextlib.contextmanager
    def reading(self, **_):
        yield lambda address: b"".join(self[offset][1] for offset in address.offsets)


def test_version_1():
    written = msgspec.msgpack.decode(PATH.read_bytes())
    log, state = Log(written["history"]), stored.from_deltas()
    with log.reading() as read:
        root = ROOT.unseal(dict(log)[ROOT_KEY])
        state.keep(History(400 * DAY, root, NAMES.unseal(read(root.names))))
    windows = [Window(f"{n}h", Span(stored.NOW_MS - n * HOUR, stored.NOW_MS + HOUR)) for n in (1, 3, 300)]
    views = list(HistoryReader(log, state).views(windows, lambda _: True))
    assert check(Reporter(planning.plan(stored.CONFIG.results)).rows(views)) == 9
    assert root.ledger.next_offsets == {"scores": {0: 62}}
    delta = ENTRY.unseal(written["delta"])
    assert (delta.windows.history_ms, delta.passed_ms) == (400 * DAY, DAY)


def test_a_root_that_says_when_input_was_lost():
    assert ROOT.unseal(bytes.fromhex(LOST_INPUT)).lost_input_ms == DAY


def write():
    state, log = stored.from_deltas(), Log()
    state.keep(History.beginning(400 * DAY, state.panes, state.ledger))
    counts = stored.counts(history_ms=400 * DAY)
    state.apply(counts)
    update = Update(state, log)
    update.merge()
    for record in update.records():
        if record is not AWAIT_DELIVERY:
            log.append((record.key, record.value))
            if record.on_delivery:
                record.on_delivery(None, SimpleNamespace(offset=lambda: len(log) - 1))
    delta = msgspec.structs.replace(
        ENTRY.unseal(golden(1, "delta")), windows=Windows([HOUR], 0, 0, 400 * DAY), passed_ms=DAY
    )
    with PATH.open("xb") as file:  # These bytes never change.
        file.write(msgspec.msgpack.encode({"history": list(log), "delta": ENTRY.seal(delta)}))


if __name__ == "__main__":
    write()
