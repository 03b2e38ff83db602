"""Events and labels by id, in DuckDB, which spills to disk what does not fit in its memory.

The queries say for whole files what join/matching.py says for one id of a stream. A row's `place` is its position in
the input, and stands for Kafka's order.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from streameval.errors import Failure

_MEMORY_MB, _MEMORY_MB_PER_THREAD = 192, 64
_CHUNK_ROWS = 1 << 16

# Until rows are added, which bring their own columns.
_EMPTY = {
    "events": "id BLOB, place BIGINT, time_ms BIGINT",
    "deletes": "id BLOB, place BIGINT",
    "labels": "id BLOB, place BIGINT, time_ms BIGINT, label INTEGER, deletes BOOLEAN",
    "later_rows": "id BLOB, first_id BLOB",
}

# Where the rows of a record share an id, the first has that id, and a delete names only that one.
_DELETE_LATER_ROWS = """
    CREATE TABLE rows AS SELECT DISTINCT id AS row_id, first_id AS id FROM later_rows;
    INSERT INTO deletes BY NAME SELECT row_id AS id, place FROM deletes JOIN rows USING (id);
    INSERT INTO labels BY NAME SELECT labels.* REPLACE (row_id AS id) FROM labels JOIN rows USING (id) WHERE deletes
"""

# A record replaces all the rows of an earlier one, though it may have fewer.
_REPLACE_LATER_ROWS = """
    DELETE FROM events WHERE place IN (
        SELECT place
        FROM events JOIN (
            SELECT row_id AS id{model}, max(place) AS replaced_at FROM events JOIN rows USING (id) GROUP BY ALL
        ) USING (id{model})
        WHERE place < replaced_at
    )
"""

# The place of the one row that stands for each id and model.
_STANDING = """
    CREATE TABLE standing AS
    SELECT {pick}(place) AS place, count(*) - 1 AS repeats
    FROM events ANTI JOIN deletes ON deletes.id = events.id AND deletes.place > events.place
    GROUP BY id{model}
"""

# A time that is not known is within any horizon.
_IN_TIME = """
    CREATE TABLE in_time AS
    SELECT events.place AS event, labels.place, labels.time_ms, labels.label, labels.deletes
    FROM events SEMI JOIN standing USING (place) JOIN labels USING (id)
    WHERE coalesce(abs(labels.time_ms - events.time_ms) <= $horizon_ms, true)
"""

_LATEST = """
    CREATE TABLE latest AS
    WITH last_deletes AS (SELECT event, max(place) AS deleted_at FROM in_time WHERE deletes GROUP BY event)
    SELECT event AS place, arg_max(label, coalesce(time_ms, 0)::HUGEINT * (1::HUGEINT << 64) + place) AS label
    FROM in_time LEFT JOIN last_deletes USING (event)
    WHERE place > coalesce(deleted_at, -1)
    GROUP BY event
"""

_UNMATCHED = """
    SELECT count(*) FILTER (id NOT IN (SELECT id FROM events)), count(*) FILTER (id IN (SELECT id FROM events))
    FROM labels ANTI JOIN in_time USING (place) WHERE label >= 0
"""

_RESULT = """
    SELECT events.* EXCLUDE (place), coalesce(latest.label, -1) AS label
    FROM events SEMI JOIN standing USING (place) LEFT JOIN latest USING (place)
    ORDER BY id, place
"""


@dataclass(frozen=True)
class LeftOut:
    repeats: int  # Rows that were left out, since another stands for their id and model.
    orphans: int  # Labels with an id that no event has.
    late: int  # Labels that are beyond the horizon of all the events with their id.


class IdTables:
    def __init__(self, database: Any) -> None:
        self._database = database
        self._filled: set[str] = set()
        for name, columns in _EMPTY.items():
            database.execute(f"CREATE TABLE {name} ({columns})")

    def add(self, name: str, columns: dict[str, Any]) -> None:
        """A label is a number from 0, or -1 for a withdrawal."""
        rows = self._database.from_arrow(pa.table(columns))
        if name not in self._filled:
            self._filled.add(name)
            self._database.execute(f"DROP TABLE {name}")
            rows.create(name)
        else:
            rows.insert_into(name)

    def match(self, *, by: int, first_stands: bool, horizon_ms: int | None) -> LeftOut:
        """The first `by` of the events' columns by_0, by_1 and so on identify a model."""
        execute, model = self._database.execute, "".join(f", by_{number}" for number in range(by))
        replaced = 0
        if "later_rows" in self._filled:
            execute(_DELETE_LATER_ROWS)
            if not first_stands:
                (replaced,) = execute(_REPLACE_LATER_ROWS.format(model=model)).fetchall()[0]
        execute(_STANDING.format(pick="min" if first_stands else "max", model=model))
        execute(_IN_TIME, {"horizon_ms": horizon_ms})
        execute(_LATEST)
        (repeats,) = execute("SELECT coalesce(sum(repeats), 0) FROM standing").fetchall()[0]
        return LeftOut(replaced + repeats, *execute(_UNMATCHED).fetchall()[0])

    def matched(self) -> Iterator[Any]:
        """Arrow tables of the events that stand, each with its `label` or -1. The rows of an id are in one table."""
        held = None
        for chunk in self._database.sql(_RESULT).to_arrow_reader(_CHUNK_ROWS):
            table = pa.Table.from_batches([chunk])
            table = table if held is None else pa.concat_tables([held, table])
            last_id = table["id"].index(table["id"][-1]).as_py()
            if last_id:
                yield table[:last_id]
            held = table[last_id:]
        if held is not None:
            yield held


@contextmanager
def id_tables(threads: int) -> Iterator[IdTables]:
    with tempfile.TemporaryDirectory(prefix="streameval-") as directory:
        settings: dict[str, Any] = {
            "threads": threads,
            "memory_limit": f"{_MEMORY_MB + threads * _MEMORY_MB_PER_THREAD}MB",
            "temp_directory": directory,
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield IdTables(database)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).partition("\n")[0]
            raise Failure(f"cannot match rows by id ({cause}); set TMPDIR to a directory with more room") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB raises this in place of Ctrl-C's own exception.
                raise KeyboardInterrupt from None
            raise
