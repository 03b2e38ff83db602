"""Several monitors' metrics as one scrape, in which each family comes once and each sample names its monitor."""

from collections.abc import Iterable, Iterator

_HELP = b"# HELP "
_HISTOGRAM_SAMPLES = (b"_bucket", b"_count", b"_sum")


def merged(texts: Iterable[tuple[str, bytes]]) -> list[bytes]:
    """Each text is whole families in Prometheus' text format, after its monitor's name, which needs no escaping."""
    families: dict[bytes, list[bytes]] = {}
    for monitor, text in texts:
        for name, header, samples in _families(text):
            histogram = header.endswith(b" histogram")
            for suffix in _HISTOGRAM_SAMPLES if histogram else (b"",):
                # No label's value holds a line break, so these match only where a sample begins.
                start, label = b"\n" + name + suffix, b'{monitor="%b"' % monitor.encode()
                samples = samples.replace(start + b"{", start + label + b",")
                samples = samples.replace(start + b" ", start + label + b"} ")
            families.setdefault(name, [header]).append(samples)
    return [b"".join([*parts, b"\n"]) for parts in families.values()]


def _families(text: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The name, the HELP and TYPE lines, and the samples, each after a line break."""
    for family in (b"\n" + text).removesuffix(b"\n").split(b"\n" + _HELP)[1:]:
        end = family.find(b"\n", family.index(b"\n") + 1)
        end = len(family) if end < 0 else end
        yield family[: family.index(b" ")], _HELP + family[:end], family[end:]
