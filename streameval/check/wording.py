"""How `check` spells values. A user's text is cut short, and cannot move the cursor or break a line."""

import shlex
from collections import Counter
from collections.abc import Iterable

from streameval.config.options import flag
from streameval.outputs.terminal import printable
from streameval.units import DAY, HOUR, MINUTE, SECOND


def short(text: str, length: int = 40) -> str:
    return printable(text if len(text) <= length else f"{text[: length - 3]}...")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(part: float, whole: float) -> str:
    """Only none is 0%, and only all is 100%."""
    share = 100 * part / (whole or 1)
    return "<0.1%" if 0 < share < 0.1 else ">99.9%" if 99.9 < share < 100 else f"{share:.1f}".removesuffix(".0") + "%"


def rough_duration(ms: float) -> str:
    """Roughly."""
    unit, name = next(
        (u, n) for u, n in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")) if ms >= 2 * u or n == "s"
    )
    return f"{max(ms, 0) / unit:.0f}{name}"


def commonest(counts: Counter[str], most: int = 4) -> str:
    shown = [f"{short(value) or '(missing)'} ({count:,})" for value, count in counts.most_common(most)]
    if len(counts) > most:
        shown.append(f"and {len(counts) - most:,} more")
    return ", ".join(shown)


def as_flags(option: str, texts: Iterable[str]) -> str:
    """Ready for a shell."""
    return " ".join(f"{flag(option)} {printable(shlex.quote(text))}" for text in texts)
