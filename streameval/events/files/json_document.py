"""JSON that is not one event a line: an array of events of any size, or indented objects one after another."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

from streameval.errors import UsageError

_BETWEEN = re.compile(r"[\s,]*")
_INDENTED = re.compile(rb"\s*(?:[\[{]|\[\s*\{(?:.*[,{\[])?)[ \t]*[\r\n]")
_ARRAY = re.compile(rb"\s*\[\s*[{\[]")


def is_indented(head: bytes) -> bool:
    return bool(_INDENTED.match(head))


def is_array(head: bytes) -> bool:
    return bool(_ARRAY.match(head))


def events(texts: Iterable[bytes], most_bytes: int) -> Iterator[list[bytes]]:
    """The text of each event, a piece at a time. After a fault nothing shows where the next begins, so it is fatal."""
    end_of = json.JSONDecoder(parse_float=len, parse_int=len, strict=False).raw_decode  # Only its length is wanted.
    rest, count, in_array = "", 0, False
    for more in codecs.iterdecode(texts, "utf-8", "surrogateescape"):
        text, at, found = rest + more, 0, []
        while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if text[at] == ("]" if in_array else "["):
                at, in_array = at + 1, not in_array
                continue
            try:
                end = end_of(text, at)[1]
            except ValueError, RecursionError:  # The next piece may finish it.
                break
            found.append(text[at:end].encode(errors="surrogateescape"))
            at = end
        rest, count = text[at:], count + len(found)
        if found:
            yield found
        if len(rest) > most_bytes:
            raise UsageError(f"event {count + 1:,} is not JSON, or is over the size limit (--max-payload)")
    if rest or in_array:
        raise UsageError(f"the JSON is damaged or cut short at event {count + 1:,}")
