"""The labels of a model with several classes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Ints
from streameval.core.batch import NEGATIVE, NO_LABEL, POSITIVE, Coded, Truth
from streameval.errors import UsageError
from streameval.events.columns import NO_VALUE, Column, coded
from streameval.events.labels import UNKNOWN, LabelClasses, canonical

LONGEST_CACHED = 1000  # A label may be as large as a payload.


def spelt(truth: Truth, targets: Sequence[str]) -> str | list[str] | None:
    """As a label in JSON. By name, since a class may be named like another's index."""
    if truth is None:
        return None
    return targets[truth] if isinstance(truth, int) else [targets[index] for index in truth]


def indexes_of(targets: Sequence[str]) -> dict[str, int]:
    """By canonical name, and by number unless that could be mistaken for a name."""
    names = {canonical(name): index for index, name in enumerate(targets)}
    if len(names) < len(targets):
        raise UsageError("--classes names a class twice; labels match in any letter case, as number or text")
    return names if any(map(str.isdecimal, names)) else names | {str(index): index for index in range(len(targets))}


class ClassLabels(LabelClasses):
    """A label is a class's name or index, or a list of them. Its binary class says whether it names any."""

    def __init__(self, mapping: FieldMapping) -> None:
        super().__init__(mapping)
        self._width = len(mapping.targets)
        self._none_of_them = set(map(canonical, mapping.negative))
        taken = self._none_of_them | set(map(canonical, mapping.unlabelled))
        self._indexes = {name: index for name, index in indexes_of(mapping.targets).items() if name not in taken}
        self._cached = lru_cache(16_384)(self._truth)

    def classes(self, column: Column) -> Ints:
        return self.read(column)[0]

    def read(self, column: Column) -> tuple[Ints, Coded]:
        """Each row's binary class, and its truth."""
        codes, values = coded(column)
        found = [(self._cached if len(str(v)) < LONGEST_CACHED else self._truth)(v) for v in values]
        classes = np.array([class_ for class_, _ in found], np.uint8).take(codes)
        return classes, Coded(codes, [truth for _, truth in found])

    def _truth(self, value: Any) -> tuple[int, Truth]:
        text = canonical(value)
        if text in self._indexes:
            return POSITIVE, self._indexes[text]
        if text in self._none_of_them or (text in NO_VALUE and self._classes[text] == NEGATIVE):
            return NEGATIVE, ()
        if self._classes.get(text) == NO_LABEL:
            return NO_LABEL, None
        if (members := self._members(text)) is not None:
            return POSITIVE if members else NEGATIVE, members
        self._note_unlisted(text)
        return UNKNOWN, None

    def _members(self, text: str) -> tuple[int, ...] | None:
        """Of a list, as JSON, Python or PostgreSQL writes one, or with bare commas."""
        if not (listed := re.fullmatch(r"\[(.*)\]|\{(.*)\}|(.*,.*)", text, re.DOTALL)):
            return None
        inside = "".join(listed.groups("")).strip()
        try:
            items = list(map(canonical, orjson.loads(f"[{inside}]")))
        except ValueError:
            items = [canonical(item.strip().strip("'\"")) for item in inside.split(",")]
        if len(items) == self._width > 2 and set(items) <= {"0", "1"}:  # One flag for each class.
            return tuple(index for index, flag in enumerate(items) if flag == "1")
        if not all(item in self._indexes for item in items):
            return None
        return tuple(sorted({self._indexes[item] for item in items}))
