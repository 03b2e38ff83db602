"""Durations and instants as people write them. Inside streameval both are whole milliseconds."""

import re
from datetime import UTC, datetime, timedelta

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_TERM = re.compile(r"(\d{1,12}(?:\.\d+)?)(ms|[smhdw])")


def parse_duration(text: str) -> int:
    if text != "0" and (not text or _TERM.sub("", text)):
        raise ValueError(f"{text!r} is not a duration; write one like 500ms, 30s, 5m, 1h30m or 7d")
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in _TERM.findall(text)))


def format_duration(ms: int) -> str:
    """The largest unit that fits, except that one day is 24h."""
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if ms % _UNITS[unit] == 0)
    return "24h" if ms == DAY else f"{ms // _UNITS[unit]}{unit}" if ms else "0s"


def epoch_ms(moment: datetime) -> int:
    """A time without a zone is UTC, so that results do not depend on the host."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(milliseconds=1)


def parse_instant(text: str, now_ms: int) -> int:
    """ISO 8601, `now`, or a duration meaning that long ago."""
    ago = text.removeprefix("-").removesuffix("ago").strip()
    try:
        if text == "now" or not _TERM.sub("", ago):
            return now_ms - (0 if text == "now" else parse_duration(ago))
        if text[4:5] == "-":
            return epoch_ms(datetime.fromisoformat(text))
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a time; write one like 2026-03-01, 2026-03-01T12:00:00Z or 7d (ago)")


def format_instant(ms: int) -> str:
    """RFC 3339 in UTC."""
    moment = EPOCH + timedelta(milliseconds=ms)
    return moment.isoformat(timespec="milliseconds" if ms % SECOND else "seconds").replace("+00:00", "Z")
