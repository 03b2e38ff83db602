"""Which class a label value means. Values match in any letter case, as number or text, and are never guessed."""

import logging
import math
import unicodedata
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Ints
from streameval.core.batch import NEGATIVE, NO_LABEL, POSITIVE, Coded
from streameval.errors import UsageError
from streameval.events.columns import NO_VALUE, Column, coded, number_of, text_of

UNKNOWN = 3

_DEFAULTS = {POSITIVE: ("1", "yes"), NEGATIVE: ("0", "no"), NO_LABEL: (*NO_VALUE, "<na>")}
_NULLS = ("", "null", "\\n")  # A label that is null, empty or left out is one and the same.
_INITIALS = {"t": "1", "f": "0", "y": "yes", "n": "no"}  # As databases write true and false.
_MOST_LOGGED = 20

log = logging.getLogger(__name__)


def canonical(value: Any) -> str:
    text = unicodedata.normalize("NFC", text_of(value).strip().casefold())
    number = number_of(text)
    return text_of(number + 0.0) if math.isfinite(number) else {"true": "1", "false": "0"}.get(text, text)


class LabelClasses:
    def __init__(self, mapping: FieldMapping) -> None:
        given = {POSITIVE: mapping.positive, NEGATIVE: mapping.negative, NO_LABEL: mapping.unlabelled}
        self._classes = {
            value: class_ for class_, values in _DEFAULTS.items() for value in values
            if class_ == NO_LABEL or set(map(canonical, given[class_])) <= set(_NULLS)
        }  # fmt: skip
        chosen: dict[str, int] = {}
        for class_, values in given.items():
            for value in values:
                spellings = _NULLS if canonical(value) in _NULLS else [canonical(value)]
                if {class_} != {chosen.setdefault(text, class_) for text in spellings}:
                    raise UsageError(f"the label {value!r} is given to two classes; keep it for one")
        self._classes |= chosen
        self._rest = NEGATIVE if mapping.positive and not mapping.negative else UNKNOWN
        self.unlisted: dict[str, None] = {}  # The first few values that no option names.
        self._saw_long_value = False
        self._class_of = lru_cache(1024)(self._look_up)

    def classes(self, column: Column) -> Ints:
        codes, values = _bits(column) or coded(column)
        table = bytes(map(self._class_of, values))
        same = table == b"\0\1" and codes.dtype == np.uint8  # Labels 0 and 1 are already their classes.
        classes = codes if same else np.frombuffer(table, np.uint8).take(codes)
        if self._saw_long_value:  # A label may be as large as a payload, and the cache would keep it.
            self._saw_long_value = False
            self._class_of.cache_clear()
        return classes

    def read(self, column: Column) -> tuple[Ints, Coded | None]:
        """Each row's class; and if a model has several classes, its Truth."""
        return self.classes(column), None

    def listing(self) -> str:
        return f"seen: {', '.join(map(repr, list(self.unlisted)[:5]))}" if self.unlisted else ""

    def _look_up(self, value: Any) -> int:
        text = canonical(value)
        self._saw_long_value |= len(str(value)) > 1000
        for spelling in (text, _INITIALS.get(text)):
            if spelling in self._classes:
                return self._classes[spelling]
        self._note_unlisted(text)
        return self._rest

    def _note_unlisted(self, text: str) -> None:
        if len(self.unlisted) < _MOST_LOGGED and text[:40] not in self.unlisted:
            self.unlisted[text[:40]] = None
            if self._rest == NEGATIVE:
                log.info("label %r counts as negative, since it is not --positive", text[:40])


class PredictedClasses(LabelClasses):
    """A predicted class is spelt as a label is, or as Hugging Face's pipelines spell it."""

    _STAND_INS = MappingProxyType({"positive": "1", "negative": "0", "label_1": "1", "label_0": "0"})

    def _look_up(self, value: Any) -> int:
        if (text := canonical(value)) in self._STAND_INS and not self._STAND_INS.keys() & self._classes.keys():
            return self._classes.get(self._STAND_INS[text], UNKNOWN)
        return super()._look_up(value)


def _bits(column: Column) -> Coded | None:
    """The usual labels, 0 and 1 or false and true, are their own codes."""
    try:
        codes = np.frombuffer(bytearray(column) if isinstance(column, list) else b"", np.uint8)
    except TypeError, ValueError:
        return None
    return Coded(codes, [0, 1]) if len(codes) and (int(codes.min()), int(codes.max())) == (0, 1) else None
