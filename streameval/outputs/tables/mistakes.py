"""`--show mistakes`: a line for each, with what it takes to find its record."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from streameval.core.batch import CLASS_NAMES
from streameval.core.histogram.mistakes import Mistake
from streameval.core.metrics.rows import Row
from streameval.core.windows.admission import partition_of
from streameval.outputs.tables.sheets import PENDING, Kind, Section, Sheet


class Sources(NamedTuple):
    """What the sources of mistakes stand for: the pieces of files if there are any, or else partitions."""

    topics: Sequence[str]
    pieces: Sequence[tuple[str, int]]  # The file of each, and the number of its first line.
    with_ids: bool

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of the columns of `line`."""
        in_file: dict[str, Kind] = {"file": "text", "line": "whole"}
        in_topic: dict[str, Kind] = {"topic": "text", "partition": "whole", "offset": "whole"}
        ids: dict[str, Kind] = {"id": "text"} if self.with_ids else {}
        return {"label": "text", "score": "exact", "time": "time", **(in_file if self.pieces else in_topic), **ids}

    def line(self, mistake: Mistake) -> list[Any]:
        class_, score, time_ms, source, position, id_ = mistake
        if self.pieces:
            file, first_line = self.pieces[source]
            place = [file, first_line + position]
        else:
            place = [*partition_of(sorted(self.topics), source), position]
        return [CLASS_NAMES[class_], score, time_ms, *place, *([id_] if self.with_ids else [])]


def sheet(rows: Iterable[Row], sources: Sources) -> Sheet:
    def section(row: Row) -> Section:
        return Section.of(row, [[*sources.line(mistake), row.values[PENDING]] for mistake in row.mistakes])

    kinds: dict[str, Kind] = {**sources.kinds, PENDING: "whole"}
    return Sheet(list(kinds), (section(row) for row in rows if row.mistakes), kinds)
