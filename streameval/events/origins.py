"""Where an event is, and its --id. Only the few that may be among the worst mistakes are asked about."""

from dataclasses import replace

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.batch import Batch
from streameval.events.columns import Column, take, texts

_MOST_ID_LENGTH = 256
_PIECE_SHIFT = 32


def as_ids(column: Column) -> list[str | None]:
    """One that is too long is left out, since it may be a payload."""
    codes, values = texts(column)
    return take([v.encode(errors="replace").decode() if 0 < len(v) <= _MOST_ID_LENGTH else None for v in values], codes)


def in_piece(batch: Batch, piece: int, lines: Ints) -> Batch:
    """For the events of a file. A piece is read before its first line's number is known, so it is its own source."""
    return replace(batch, origins=lines.astype(np.int64) + (piece << _PIECE_SHIFT), locate=_without_ids)


def places_in_files(origins: Ints) -> Ints:
    return np.column_stack(np.divmod(origins, 1 << _PIECE_SHIFT))


def _without_ids(origins: Ints) -> tuple[Ints, list[str | None]]:
    return places_in_files(origins), []
