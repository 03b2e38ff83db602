"""The wrapper of everything that is stored: magic, format version, checksum, then compressed MessagePack."""

import struct
import zlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec

from streameval.core.histogram.codec import compress, decompress
from streameval.errors import Unreadable

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]

_MAGIC = b"SEVL"
_HEADER = struct.Struct("<4sHI")


class Newer(Unreadable):
    """Whole, but in a format version that this release does not know."""


class Foreign(Unreadable):
    """Written by another program."""

    def __init__(self, cause: str = "it was not written by streameval") -> None:
        super().__init__(cause)


def reader(kind: Any) -> Callable[[Any], Any]:
    return msgspec.msgpack.Decoder(kind).decode


class Format[T]:
    """One kind of stored value, with versions of its own. It writes the latest, and reads each that was released."""

    def __init__(self, readers: Mapping[int, Callable[[Any], T]]) -> None:
        """Each version's reader turns that version's MessagePack into a value of today's type."""
        self.readers = dict(readers)
        self.version = max(readers)

    def seal(self, value: T) -> bytes:
        encoded = msgspec.msgpack.encode(value)
        # Encoding checks no bounds. Better to fail here than to store what every reader would refuse.
        self.readers[self.version](encoded)
        body = compress(encoded)
        return _HEADER.pack(_MAGIC, self.version, zlib.crc32(body)) + body

    def unseal(self, data: bytes) -> T:
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise Foreign
        _, version, checksum = _HEADER.unpack_from(data)
        if version > max(self.readers):
            raise Newer(f"it has format version {version}, and this release reads up to {max(self.readers)}")
        body = data[_HEADER.size :]
        if version not in self.readers or zlib.crc32(body) != checksum:
            raise Unreadable("its checksum is wrong")
        try:
            return self.readers[version](decompress(body))
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            raise Unreadable("its content is not of the expected kind") from None
