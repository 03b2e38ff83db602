"""Samples as OpenMetrics text for promtool: each series in one piece and in time order, stamped in seconds."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby

import numpy as np
import orjson

from streameval.core.arrays import Floats, run_starts
from streameval.core.histogram.codec import compress, decompress
from streameval.outputs.files import Spool
from streameval.outputs.prometheus.gauges import family_header, label_text
from streameval.outputs.prometheus.samples import Catalogue, Scrape

_MOST_WAITING_SAMPLES = 2_000_000


def lines(scrapes: Iterable[Scrape], catalogue: Catalogue) -> Iterator[bytes]:
    """Samples come by time and must leave by series, so they pass through a spool."""
    with closing(Spool()) as spool:
        waiting, size = [], 0
        for scrape in scrapes:
            waiting.append(scrape)
            if (size := size + len(scrape.ids)) > _MOST_WAITING_SAMPLES:
                spool.put(_by_series(waiting))
                waiting, size = [], 0
        spool.put(_by_series(waiting))
        del waiting

        names = catalogue.names
        used = (id_ for id_ in range(len(names)) if spool.first_key(id_) == id_)
        for (prefix, metric), ids in groupby(sorted(used, key=names.__getitem__), lambda id_: names[id_][:2]):
            yield family_header(prefix, metric).encode()
            for id_ in ids:
                name = f"{prefix}{metric}{{{label_text(names[id_].labels)}}} ".encode()
                for _, part in spool.between(id_, id_ + 1):
                    yield _text(name, np.frombuffer(decompress(part)).reshape(-1, 2))
    yield b"# EOF\n"


def _by_series(scrapes: list[Scrape]) -> Iterator[tuple[int, bytes]]:
    if not scrapes:
        return
    ids = np.concatenate([scrape.ids for scrape in scrapes])
    # Seconds: promtool would accept milliseconds, and their far-future block would make retention delete the rest.
    times_s = np.repeat([scrape.at_ms / 1000 for scrape in scrapes], [len(scrape.ids) for scrape in scrapes])
    order = ids.argsort(kind="stable")
    points = np.column_stack([np.concatenate([scrape.values for scrape in scrapes]), times_s]).take(order, axis=0)
    ids = ids.take(order)
    starts = run_starts(ids)
    for id_, part in zip(ids[starts].tolist(), np.split(points, starts[1:]), strict=False):
        yield id_, compress(part.tobytes())


def _text(name: bytes, points: Floats) -> bytes:
    """orjson writes numbers several times as fast as Python does; only its punctuation has to change."""
    pairs = orjson.dumps(points, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b",", b" ")
    return b"".join([name, pairs.replace(b"] [", b"\n" + name), b"\n"])
