"""Samples in Prometheus's text format. Written here because prometheus-client takes ten times as long."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from streameval.core.metrics.rows import Row
from streameval.core.windows.schedule import Span
from streameval.outputs import gauges

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@lru_cache(32_768)
def label_text(labels: gauges.Labels, lead: str = "") -> str:
    return (lead if labels else "") + ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels)


def family_header(prefix: str, name: str) -> str:
    return f"# HELP {prefix}{name} {gauges.HELP[name]}\n# TYPE {prefix}{name} gauge\n"


def render(rows: Iterable[Row]) -> bytes:
    families: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        lines = families[gauges.prefix(row.series)]
        own = label_text(gauges.series_labels(row.series, row.window))
        for name, labels, value in gauges.samples(row):
            lines[name].append(f"{{{own}{label_text(labels, ',') if labels else ''}}} {value!r}\n")
    return _text(families)


def render_bounds(spans: Mapping[str, Span]) -> bytes:
    lines = defaultdict(list)
    for window, span in spans.items():
        for name, labels, value in gauges.bound_samples(window, span):
            lines[name].append(f"{{{label_text(labels)}}} {value!r}\n")
    return _text({gauges.PREFIX: lines})


def _text(families: Mapping[str, Mapping[str, list[str]]]) -> bytes:
    return b"".join(
        (prefix + name).join([family_header(prefix, name), *lines]).encode()
        for prefix, by_name in families.items()
        for name, lines in by_name.items()
    )
