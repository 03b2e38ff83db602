"""Seeded mutation of events and of all that is stored: `python -m tests.formats.fuzz [MINUTES_EACH]`.

Stored bytes are mutated at every layer and sealed again, so that checksums do not shield the code behind them.
Any outcome but a count or a clean rejection raises.
"""

import collections
import hashlib
import itertools
import logging
import random
import re
import sys
import time
import warnings
import zlib
from functools import cache

import msgspec

from streameval import planning
from streameval.config import Config
from streameval.core.histogram.codec import compress, decompress
from streameval.core.windows.delta import DeltaBuilder
from streameval.errors import Unreadable
from streameval.events.reader import Reader
from streameval.events.reasons import REASONS
from streameval.join.formats import CHANGES, ROUTED, JoinLedger, RoutedEvents
from streameval.monitor import snapshots
from streameval.monitor.formats import CONTENTS, ENTRY, MANIFEST, Blob
from streameval.outputs.prometheus import gauges
from streameval.outputs.tables.formats import json_lines
from tests.formats import joined, stored

TOKENS = [
    *b'null true NaN -Infinity 1e999 -1e308 1e-320 0 -0.0 [] {} [[ {"a": "" "\\ud800" "\\u0000" , : \xff'.split(),
    *(
        b"9" * 400,
        b"9" * 5000,
        b'"0001-01-01T00:00:00+23:59"',
        b'"9999-12-31"',
        b'"2020-W01-1"',
        b"\xff" * 8,
        b"\0" * 8,
    ),
]
SEEDS = [
    b'{"score":0.5,"label":1,"timestamp":1799999999000,"model":"m","a":{"b":[1,"x"]},"s":[0.1,0.2]}',
    b'[{"score":"0.5","label":"no","timestamp":"2027-01-15T07:00:00Z","a":{"b":[2,3]},"s":[1],"model":2}]',
    b'{"score":1e-9,"timestamp":1.7e9,"streameval":{"replaces":"positive","weight":2},"a":{"b":[0.5,null]},"s":[3]}',
]
MAPPINGS = [
    {},
    {"weight": ["a.b[0]"], "segment": ["a.b[1]"], "time": ["timestamp"], "score_of": ["negative"]},
    {"score": ["s[*]"], "where": ["model=m"], "positive": ["1"], "negative_weight": ["9"]},
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        value_start = data.find(b":", at) + 1
        start, end, new = rng.choice(
            [
                (at, at + 1, rng.randbytes(1)),
                (at, at + 1, bytes([(sum(data[at : at + 1]) ^ 1 << rng.randrange(8))])),
                (at, at + rng.randrange(9), b""),
                (at, at, data[rng.randrange(len(data) + 1) :][:20]),
                (at, at + 8, rng.choice(TOKENS)[:8]),
                (value_start, max(data.find(b",", value_start), value_start), rng.choice(TOKENS)),
            ]
        )
        data[start:end] = new
    return bytes(data)


def mutated_envelope(data, rng):
    if rng.random() < 0.1:
        return mutated(data, rng)
    body = mutated(data[10:], rng) if rng.random() < 0.1 else mutated_chunk(data[10:], rng)
    return data[:6] + zlib.crc32(body).to_bytes(4, "little") + body


def mutated_chunk(data, rng):
    return compress(mutated(decompress(data), rng))


@cache
def fixtures():
    return stored.write(), [Reader(Config.of(mapping).input) for mapping in MAPPINGS]


def export(state):
    rows = stored.rows(state)
    assert not re.search(rb"} -?(nan|inf)\n", gauges.render(rows))
    assert len(list(json_lines(rows))) == len(rows)


def events(rng):
    payloads = [mutated(rng.choice(SEEDS), rng) for _ in range(rng.choice([1, 50]))]
    batch, rejects = rng.choice(fixtures()[1]).read_payloads([*payloads, SEEDS[0]], stored.NOW_MS)
    assert rejects.keys() <= REASONS.keys() and not any(len(payloads) in found for found in rejects.values())
    counter = DeltaBuilder(lambda times: planning.schedule(stored.CONFIG.results).place(times, stored.NOW_MS))
    counter.add(batch)
    delta = counter.flush()
    assert len(msgspec.msgpack.encode(delta.series)) and len(batch)
    return "rejected" if rejects else "read"


def deltas(rng):
    data = fixtures()[0][rng.choice(["delta"] * 9 + ["drop"])]
    entry = ENTRY.unseal(data)
    if rng.random() < 0.5 and hasattr(entry, "panes"):
        start_ms, end_ms, chunk = entry.panes.pop(rng.randrange(len(entry.panes)))
        entry.panes.append((start_ms, end_ms, mutated_chunk(chunk, rng)))
        data = ENTRY.seal(entry)
    else:
        data = mutated_envelope(data, rng)
    export(stored.from_deltas(fixtures()[0]["delta"], data))
    return "read"


def snapshot(rng):
    records = msgspec.msgpack.decode(fixtures()[0]["snapshot"])
    manifest = MANIFEST.unseal(records[snapshots.MANIFEST_KEY])
    sealed = records[manifest.contents.record_keys[0]]

    def put(data):
        blob = Blob(hashlib.sha256(data).hexdigest()[:24], 1)
        records.update(dict.fromkeys(blob.record_keys, data))
        return blob

    match rng.randrange(4):
        case 0:
            key = rng.choice(sorted(records))
            records[key] = (mutated_envelope if key == snapshots.MANIFEST_KEY else mutated)(records[key], rng)
        case 1:
            manifest.contents = put(mutated_envelope(sealed, rng) or b"\0")
            records[snapshots.MANIFEST_KEY] = MANIFEST.seal(manifest)
        case _:
            contents = CONTENTS.unseal(sealed)
            chunks = rng.choice(contents.panes)[-1]
            chunks[0] = put(mutated_chunk(records[chunks[0].record_keys[0]], rng))
            manifest.contents = put(CONTENTS.seal(contents))
            records[snapshots.MANIFEST_KEY] = MANIFEST.seal(manifest)
    export(stored.from_snapshot(records))
    return "read"


@cache
def join_records():
    return joined.golden(ROUTED.version, "weighted")


def join_topics(rng):
    """A record of the routed or the state topic, and then all that a matcher does with what it has read."""
    values = {name: [value for *_, value in join_records()[name]] for name in ("routed", "state")}
    name = rng.choice(sorted(values))
    at = rng.choice([n for n, value in enumerate(values[name]) if len(value) > 300])
    values[name][at] = mutated_envelope(values[name][at], rng)
    (ROUTED if name == "routed" else CHANGES).unseal(values[name][at])  # Most end here, before a store is opened.
    with joined.new_matcher("weighted") as matcher:
        for value in values["state"][: at + 1] if name == "state" else ():
            matcher.restore(value)
        for value in values["routed"]:
            matcher.take(value, stored.NOW_MS)
        end_ms = stored.NOW_MS + 3 * joined.HORIZON_MS
        matcher.take(ROUTED.seal(RoutedEvents(positions=matcher.complete(end_ms))), end_ms)
    return "read"


def join_ledger(rng):
    records = [[key, value] for _, key, value in join_records()["ledger"]]
    at, part = rng.choice([0, rng.randrange(len(records))]), rng.randrange(2)
    records[at][part] = (mutated_envelope if (at, part) == (0, 1) else mutated)(records[at][part], rng)
    ledger = JoinLedger()
    for record in records:
        ledger.add(*record)
    assert all(0 <= offset < 1 << 63 for offset in ledger.offsets.values())
    return "read"


TARGETS = (events, deltas, snapshot, join_topics, join_ledger)


def run(target, seeds):
    outcomes = collections.Counter()
    with warnings.catch_warnings(action="error"):
        for seed in seeds:
            try:
                outcomes[target(random.Random(seed))] += 1
            except Unreadable:
                outcomes["rejected"] += 1
            except Exception as error:
                raise AssertionError(f"{target.__name__} failed on seed {seed}") from error
    return outcomes


if __name__ == "__main__":
    logging.disable()
    for each in TARGETS:
        end = time.process_time() + 60 * float(sys.argv[1] if sys.argv[1:] else 3)
        seeds = itertools.takewhile(lambda _, end=end: time.process_time() < end, itertools.count())
        print(each.__name__, dict(run(each, seeds)), flush=True)
