"""The payloads of a batch, read in step: each operation reads one value from every payload, with NumPy.

A cursor never passes its end. Where it would, or meets anything else unusual, it gives up that one payload.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streameval.core.arrays import Ints, Mask

# A step costs about the same for one payload as for hundreds, so fewer than this are quicker to read one by one.
FEW = 64

_LONGEST_PADDED = 127  # Longer texts are handled one at a time.
_PADDING = bytes(2 * _LONGEST_PADDED + 2)  # So that a read of fixed width can begin anywhere.
_HIGH_BITS = np.uint64(0x8080_8080_8080_8080)
_MIXERS = np.random.default_rng(0).integers(2**64, size=16, dtype=np.uint64) | np.uint64(1)
# Row n keeps the first n bytes. There is a table for each number of 8-byte words.
_KEEPERS = {n: (np.tri(8 * n, k=-1, dtype=np.uint8) * np.uint8(255)).view(np.uint64) for n in range(1, 17)}
_SEVENS = _KEEPERS[2][:9, 0] & ~_HIGH_BITS  # The same for the bits of a varint's value.


class Buffer:
    """The payloads end to end, and which of them have been given up."""

    def __init__(self, payloads: list[Any]) -> None:
        try:
            self.data = b"".join([*payloads, _PADDING])
        except TypeError:  # Some are tombstones.
            payloads = [payload or b"" for payload in payloads]
            self.data = b"".join([*payloads, _PADDING])
        self._lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
        self.ends = self._lengths.cumsum()
        self.given_up = np.append(self._lengths == 0, True)  # The last stands for all the empty ones.

    def cursor(self) -> Cursor:
        # An end says which payload a row belongs to, so an empty payload is moved past all the others.
        ends = np.where(self._lengths, self.ends, self.ends[-1] + 1)
        return Cursor(self, ends - self._lengths, ends)

    def read(self, at: Ints, kind: str) -> Any:
        """The value of this NumPy type that begins at each place."""
        if kind == "u1":
            return np.frombuffer(self.data, np.uint8).take(at)
        width = np.dtype(kind).itemsize
        return np.ndarray(len(self.data) - width, f"V{width}", self.data, strides=(1,))[at].view(kind)


class Cursor:
    """For each row, a stretch of one payload that is still to be read."""

    def __init__(self, buffer: Buffer, at: Ints, end: Ints) -> None:
        self.buffer, self.at, self.end = buffer, at, end

    def __len__(self) -> int:
        return len(self.at)

    def take(self, rows: Ints) -> Cursor:
        return Cursor(self.buffer, self.at.take(rows), self.end.take(rows))

    def copy(self) -> Cursor:
        return Cursor(self.buffer, self.at.copy(), self.end)

    @contextmanager
    def only(self, rows: Ints) -> Iterator[Cursor]:
        """To move these rows, which are in order, while the others wait."""
        if len(rows) == len(self):
            yield self
        else:
            yield (some := self.take(rows))
            self.at[rows] = some.at

    def give_up(self, where: Mask | None = None) -> None:
        """The payloads of these rows, or of all."""
        if len(rows := np.arange(len(self)) if where is None else where.nonzero()[0]):
            self.at[rows] = ends = self.end.take(rows)
            self.buffer.given_up[self.buffer.ends.searchsorted(ends)] = True

    def skip(self, lengths: Any) -> None:
        self.at += lengths
        self.give_up(self.at > self.end)

    def peek(self, kind: str) -> Any:
        return self.buffer.read(self.at, kind)

    def fixed(self, kind: str) -> Any:
        values = self.peek(kind)
        self.skip(values.itemsize)
        return values

    def span(self, lengths: Any) -> Cursor:
        """Passes over that many bytes, and gives a cursor for them."""
        start = self.at.copy()
        self.skip(lengths)
        return Cursor(self.buffer, start, self.at.copy())

    def varint_span(self, most_bytes: int = 10) -> Cursor:
        """Passes over a varint, and gives a cursor for it."""
        lengths = _varint_lengths(self.peek("<u8"))
        if len(rows := (lengths > 8).nonzero()[0]):
            lengths[rows] = 8 + _varint_lengths(self.buffer.read(self.at.take(rows) + 8, "<u8"))
        self.give_up(lengths > most_bytes)
        return self.span(lengths)

    def varints(self, most_bytes: int = 10) -> Any:
        """Unsigned, in 64 bits."""
        values = (first := self.peek("u1")).astype(np.uint64)
        if len(rows := (longer := first > 127).nonzero()[0]):
            with self.only(rows) as some:
                values[rows] = some.varint_span(most_bytes).as_varints()
        self.skip(~longer if len(rows) else 1)
        return values

    def within_reach(self, sizes: Any) -> Ints:
        """Unsigned lengths or counts that were just read. One that exceeds the bytes left is given up, and is 0."""
        if (beyond := sizes > (self.end - self.at).view(np.uint64)).any():
            self.give_up(beyond)
            sizes[beyond] = 0
        found: Ints = sizes.view(np.int64)
        return found

    # The rest take each row's stretch as one value, and do not move.

    def as_varints(self) -> Any:
        """One of no bytes is 0."""
        lengths = self.end - self.at
        words = self.peek("<u8") & _SEVENS.take(lengths, mode="clip")
        if lengths.max(initial=0) > 1:
            # Close the gaps between the groups of 7 bits: in each pair of bytes, then of pairs, then of halves.
            for gap, low in ((1, 0x00FF_00FF_00FF_00FF), (2, 0x0000_FFFF_0000_FFFF), (4, 0x0000_0000_FFFF_FFFF)):
                lower = words & low
                words = lower | (words ^ lower) >> gap
        if len(rows := (lengths > 8).nonzero()[0]):
            words[rows] |= Cursor(self.buffer, self.at.take(rows) + 8, self.end.take(rows)).as_varints() << 56
        return words

    def values(self) -> list[bytes]:
        data = self.buffer.data
        return [data[at:end] for at, end in zip(self.at.tolist(), self.end.tolist(), strict=True)]

    def distinct(self) -> tuple[Ints, Ints]:
        """As the function of that name."""
        lengths = self.end - self.at
        words = self._padded(np.minimum(lengths, _LONGEST_PADDED))
        words[:, -1] |= lengths.view(np.uint64) << 56  # In the spare byte, since a value may end in zeros.
        return distinct(words, unlike_any=lengths > _LONGEST_PADDED)

    def groups(self) -> Iterator[tuple[bytes, Ints]]:
        """Each value that more than a few rows have, and those rows."""
        codes, examples = self.distinct()
        usual = (np.bincount(codes) >= FEW).nonzero()[0]
        for code, value in zip(usual, self.take(examples.take(usual)).values(), strict=True):
            yield value, (codes == code).nonzero()[0]

    def require_utf8(self) -> None:
        lengths = self.end - self.at
        doubtful = lengths > _LONGEST_PADDED
        words = self._padded(np.where(doubtful, 0, lengths))
        if not _is_utf8(words.tobytes()):
            doubtful |= (words & _HIGH_BITS).any(axis=1)
        if len(rows := doubtful.nonzero()[0]):
            doubtful[rows] = [not _is_utf8(value) for value in self.take(rows).values()]
            self.give_up(doubtful)

    def _padded(self, lengths: Ints) -> Any:
        """A row of 8-byte words for each value, with at least one zero byte after it."""
        count = int(lengths.max(initial=0)) // 8 + 1
        words = self.peek(f"V{8 * count}").view("<u8").reshape(-1, count)
        words &= _KEEPERS[count].take(lengths, axis=0)
        return words


def distinct(words: Any, unlike_any: Mask | None = None) -> tuple[Ints, Ints]:
    """A code for each row of 64-bit words, and for each code a row that has it.

    Rows with one code are equal. Equal rows have one code, unless their hash collides with another's.
    """
    if len(words) and (unlike_any is None or not unlike_any.any()) and (words[1:] == words[:-1]).all():
        return np.zeros(len(words), np.int64), np.zeros(1, np.int64)
    rows = np.arange(len(words))
    hashes: Any = sum(column * mixer for column, mixer in zip(words.T, _MIXERS, strict=False))
    slots = (hashes >> 48).view(np.int64)
    table = np.empty(1 << 16, np.int64)
    table[slots] = rows
    examples = table.take(slots)
    unequal = np.zeros(len(rows), bool) if unlike_any is None else unlike_any
    for column in words.T:
        unequal |= column.take(examples) != column
    examples[unequal] = rows[unequal]
    chosen = (examples == rows).nonzero()[0]
    rows[chosen] = np.arange(len(chosen))
    return rows.take(examples), chosen


def signed(zigzags: Any) -> Ints:
    found: Ints = ((zigzags >> 1) ^ -(zigzags & 1)).view(np.int64)
    return found


def _varint_lengths(words: Any) -> Ints:
    """Of the varint that begins each word, or 9 if it goes on past the word."""
    stops = ~words & _HIGH_BITS
    found: Ints = (np.bitwise_count((stops - 1) & ~stops) >> 3).astype(np.int64) + 1
    return found


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
