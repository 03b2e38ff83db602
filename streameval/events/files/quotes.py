"""Blocks of whole records in which every quote is closed. A quote that is not costs its own line and no other.

A cell may hold line breaks. But two stray quotes look just like such a cell, with all the rows between them inside it;
so lines that would each do as a row are not joined.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streameval.events.files.source import LINE_END

_QUOTE, _CR, _LF = b'"\r\n'
_NUMBER = re.compile(rb'[-+.," ]*\d[-+\d.,eE%" ]*')


class Block(NamedTuple):
    text: bytes  # A line that was taken out leaves its line end, so that lines keep their numbers.
    taken_out: list[int]  # The offsets in `text` of such lines.
    reason: str = "stray_quote"


class Quotes:
    def __init__(self, separator: str, width: int, score_position: int, most_bytes: int) -> None:
        self._separator, self._width, self._score_position = separator.encode(), width, score_position
        self._most_bytes = most_bytes
        self._may_precede = np.isin(np.arange(256), [_QUOTE, _CR, _LF, ord(separator)])
        between = re.escape(self._separator)
        pad = b"" if separator == " " else b" *+"
        rest = rb"[^%b\r\n]*+" % between
        bare = rb'(?!%b")%b' % (pad, rest)
        text = rb'"(?:[^"]++|"")*+"'
        short_text = rb'"(?:[^"\r\n]++|"")*+"'

        def record(cell: bytes) -> bytes:
            return rb"(?:%b%b)*+%b[\r\n]" % (cell, between, cell)

        self._usual_lines = re.compile(b"(?:%b)*+" % record(b"(?:%b%b|%b)" % (short_text, rest, bare)))
        self._record = re.compile(record(b"(?:%b%b%b|%b)" % (pad, text, pad, bare)))
        self._padded = re.compile(b"(^|%b)%b(%b)%b" % (between, pad, text, pad))
        self._unfinished = re.compile(
            rb'(?:(?:%b%b%b|%b)%b)*+%b"(?:[^"]++|"")*+\Z' % (pad, text, pad, bare, between, pad)
        )
        self._short_text = re.compile(b"(?:^|(?<=%b))%b(?=%b|$)" % (between, short_text, between))

    def whole(self, blocks: Iterable[bytes | None]) -> Iterator[Block]:
        rest = b""
        for block in blocks:
            if block is None:
                yield Block(b"", [0], "too_large")
            elif not rest and self._is_simple(block):
                yield Block(block, [])
            else:
                mended, rest = self._mended(rest + block, last=False)
                yield mended
        if rest:
            yield self._mended(rest, last=True)[0]

    def _is_simple(self, block: bytes) -> bool:
        """A quick test that quotes come in pairs, each at the start of a cell and within one line."""
        if _QUOTE not in block:
            return True
        data = np.frombuffer(block, np.uint8)
        marks = (data <= _QUOTE).nonzero()[0]
        kinds = data.take(marks)
        is_quote = kinds == _QUOTE
        inside = np.logical_xor.accumulate(is_quote)
        if (inside & ((kinds == _LF) | (kinds == _CR))).any():
            return False
        return bool(self._may_precede.take(data.take(marks[inside & is_quote] - 1)).all())

    def _mended(self, block: bytes, *, last: bool) -> tuple[Block, bytes]:
        """The good records, and the start of a record that the next block may finish."""
        kept, at = bytearray(), 0
        strays: list[int] = []
        while True:
            usual = self._usual_lines.match(block, at)
            assert usual
            kept += usual[0]
            at = usual.end()
            found = self._record.match(block, at)
            if found and not self._joins_rows(found[0]):
                kept += self._padded.sub(rb"\1\2", found[0])
                at = found.end()
                continue
            may_go_on = not last and len(block) - at <= self._most_bytes and self._unfinished.match(block, at)
            if may_go_on or not (end := LINE_END.search(block, at)):
                return Block(bytes(kept), strays), block[at:]
            strays.append(len(kept))
            at = end.start()

    def _joins_rows(self, record: bytes) -> bool:
        first, *others = record.splitlines()
        return bool(others) and self._is_row(first) and any(map(self._is_row, others))

    def _is_row(self, line: bytes) -> bool:
        cells = self._short_text.sub(lambda text: text[0].replace(self._separator, b""), line).split(self._separator)
        return len(cells) == self._width and bool(_NUMBER.fullmatch(cells[self._score_position]))
