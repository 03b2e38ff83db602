"""A stored delta of two models with several classes, with corrections. `python -m` of this writes the bytes."""

from functools import partial

import msgspec
import numpy as np

from streameval import planning
from streameval.config import Config
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.events.reader import Reader
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor.formats import ENTRY, Counts
from streameval.monitor.state import GroupState
from streameval.outputs.tables.formats import as_object
from tests.formats.stored import GOLDEN
from tests.schemas.reading import NOW_MS, messages
from tests.support.classes import CLASSES, NAMES, assert_as_scikit_learn

PATH, SIZE, THRESHOLD = GOLDEN / "v1" / "classes.bin", 40, 0.30005
CONFIG = Config.of({"classes": [CLASSES], "score": ["a=p", "b=p"], "weight": ["w"], "threshold": [str(THRESHOLD)]})
SCORES = (np.arange(SIZE * 5).reshape(SIZE, 5) ** 2 % 37 + 10) / 100  # Some are in the threshold's bin.
LABELS, WEIGHTS = np.arange(SIZE) * 3 // 2 % 5, np.arange(SIZE) % 3 + 0.5


def entry():
    """Every event comes with a wrong label, and is corrected. Then come corrections of events that were not counted."""
    events = [{"p": p, "w": w, "timestamp": NOW_MS} for p, w in zip(SCORES.tolist(), WEIGHTS.tolist(), strict=True)]
    records = [event | {"label": NAMES[:2]} for event in events]
    for number, event in enumerate(events):
        marks = {"replaces": "positive", "replaced_label": NAMES[:2], "first_offset": number}
        records.append(event | {"label": NAMES[LABELS[number]], "streameval": marks})
    stray = {"timestamp": NOW_MS - 1, "label": NAMES[0], "streameval": {"replaces": "negative"}}
    records += [event | stray for event in events[:9]]
    builder = DeltaBuilder(partial(planning.schedule(CONFIG.results).place, now_ms=NOW_MS), [THRESHOLD])
    builder.add(Reader(CONFIG.input).read(messages(map(msgspec.json.encode, records)))[0])
    counts = Counts(Source({"events": "id"}, {}), [Range("events", 0, 0, len(records))], NOW_MS)
    return ENTRY.seal(counts.holding(builder.flush()))


def test_stored_classes_open_whole_without_the_corrections_that_do_not_apply():
    for data in (PATH.read_bytes(), entry()):
        counts, state = ENTRY.unseal(data), GroupState(planning.live_panes(CONFIG.results))
        state.apply(counts)
        rows = Reporter(planning.plan(CONFIG.results)).rows(state.panes.views(NOW_MS)[-1:])
        theirs = [as_object(row) for row in rows if row.model == (("model", "b"),)]
        assert_as_scikit_learn(theirs, LABELS, SCORES, WEIGHTS, threshold=THRESHOLD)
        assert counts.repeats == SIZE


if __name__ == "__main__":
    PATH.write_bytes(entry())
