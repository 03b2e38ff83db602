"""The bytes of one file or pipe, gzipped or not. They are read from it once; what is looked at ahead is held."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from streameval.config.settings import Files
from streameval.errors import Failure, UsageError
from streameval.events.files import json_document

STDIN = "-"
HEAD_BYTES, PIECE_BYTES = 1 << 16, 1 << 22
LINE_END = re.compile(rb"[\r\n]")

_JSON = re.compile(rb"""\s*(?:\{\s*["}]|\[\s*(?:["{\[\]]|[-\d.e]+\s*,))""")


def lines_in(text: bytes) -> int:
    """Several times as fast as `bytes.count`, since each slice stays in the processor's cache."""
    slices = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // (1 << 18))
    return sum(int(np.count_nonzero(each == ord("\n"))) for each in slices) or text.count(b"\r")


def size_of(path: str) -> int | None:
    """None for a pipe."""
    if path == STDIN:
        return None
    try:
        return Path(path).stat().st_size or None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def opened(path: str, settings: Files) -> Iterator[InputFile]:
    """A failure while the file is open gets its name."""
    name = "stdin" if path == STDIN else path
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(Path(path).open("rb"))
            yield InputFile(name, raw, stack.enter_context(tempfile.SpooledTemporaryFile(PIECE_BYTES)), settings)
    except Failure as failure:
        raise type(failure)(f"{name}: {failure}") from None
    except UnicodeError:
        raise UsageError(f"{name} is not {settings.encoding} text; set --encoding") from None
    except (OSError, EOFError, zlib.error) as error:
        raise Failure(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


class InputFile:
    def __init__(self, name: str, raw: Any, held: IO[bytes], settings: Files) -> None:
        self.name = name
        self.unit = "line"
        self.position = 0  # How far the reading has come, in the file's own bytes.
        self.most_line_bytes = max(settings.input.decoding.max_payload, PIECE_BYTES)
        self._raw, self._held, self._settings = raw, held, settings
        self._stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(1).startswith(b"\x1f") else raw
        try:
            "".encode(settings.encoding)
        except LookupError:
            raise UsageError(f"there is no --encoding {settings.encoding!r}; try cp1252 or utf-16") from None

    @cached_property
    def format(self) -> str | None:
        """None if there is nothing to read."""
        if self._settings.input_format == "parquet" or next(self._reads(ahead=True), b"").startswith(b"PAR1"):
            return "parquet"
        head = next((text for text in self.whole_lines(ahead=True) if text is None or text.strip()), b"")
        if head is None:
            if json_document.is_array(next(self.text(ahead=True))):
                return "jsonl"
            raise UsageError("its first line is over the size limit; raise --max-payload")
        if head.count(b"\0", 0, 200) > 3:
            raise UsageError(
                f"this is neither Parquet nor {self._settings.encoding} text; "
                "save it as CSV, JSON Lines or Parquet, or set --encoding (such as utf-16)"
            )
        is_named_json = self.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
        is_json = _JSON.match(head) or json_document.is_indented(head) or is_named_json
        return (self._settings.input_format or ("jsonl" if is_json else "csv")) if head else None

    def seekable(self) -> IO[bytes]:
        if self._stream is self._raw and self._raw.seekable():
            raw: IO[bytes] = self._raw
            return raw
        self._held.seek(0, io.SEEK_END)
        shutil.copyfileobj(self._stream, self._held)
        return self._held

    def whole_lines(self, *, ahead: bool = False) -> Iterator[bytes | None]:
        """Whole lines in UTF-8 from the start, with None for one too long. Only the last pass is not `ahead`."""
        rest: bytes | None = b""  # The start of a line, unless that is too long already.
        for data in self.text(ahead=ahead):
            start = found.start() if (found := LINE_END.search(data)) else len(data)
            if rest is not None and len(rest) + start > self.most_line_bytes:
                rest = None
                yield None
            if not found:
                rest = None if rest is None else rest + data
                continue
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
            yield (rest or b"") + memoryview(data)[start if rest is None else 0 : end]
            rest = data[end:]
        if rest:
            yield rest + b"\n"

    def text(self, *, ahead: bool) -> Iterator[bytes]:
        """In UTF-8, from the start."""
        reads = self._reads(ahead)
        if codecs.lookup(self._settings.encoding).name != "utf-8":
            reads = map(str.encode, codecs.iterdecode(reads, self._settings.encoding))
        yield next(reads, b"").removeprefix(codecs.BOM_UTF8)
        yield from reads

    def _reads(self, ahead: bool) -> Iterator[bytes]:
        """The first is small, so that a look at the head is cheap."""
        offset = 0
        while True:
            size = PIECE_BYTES if offset else HEAD_BYTES
            self._held.seek(offset)
            if not (data := self._held.read(size)):
                if not (data := self._stream.read(size)):
                    return
                self.position = self._raw.tell() if self._raw.seekable() else self.position + len(data)
                if ahead:
                    self._held.write(data)
            offset += len(data)
            yield data
