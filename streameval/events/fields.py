"""Where a value is found in a record: `a.b[1]`, `items[*].score`, `["odd.key"]` or `header:NAME`."""

import re
from typing import NamedTuple

EACH = None  # The step [*]: every element of an array is an event of its own.
Step = str | int | None

_HEADER = "header:"
_STEP = re.compile(r"""(?:^|(?<=.)\.)([^.\[\]]+)|\[(\d{1,4})\]|\[(\*)\]|\["([^"]+)"\]|\['([^']+)'\]""")
_MOST_STEPS = 32


class Field(NamedTuple):
    text: str

    @property
    def header(self) -> str | None:
        return self.text.removeprefix(_HEADER) if self.text.startswith(_HEADER) else None

    @property
    def steps(self) -> tuple[Step, ...]:
        """Parsed only for nested records: to a table, any text can be the name of a column."""
        found = _STEP.findall(self.text)
        # The decoder cannot match a key that JSON has to escape.
        escaped = any(re.search(r'[\\"\x00-\x1f]', part) for step in found for part in step)
        if not 0 < len(found) <= _MOST_STEPS or escaped or _STEP.sub("", self.text):
            raise ValueError(f"{self.text!r} is not a field; write one like a.b[1], items[*].score or header:NAME")
        return tuple(
            int(index) if index else EACH if each else key or quoted or single
            for key, index, each, quoted, single in found
        )


def named(text: str) -> tuple[str, Field]:
    """`NAME=FIELD`, or a field that is its own name."""
    name, equals, field = text.partition("=")
    return (name, Field(field)) if equals else (text.removeprefix(_HEADER), Field(text))
