"""The wrapper of everything that is stored: magic, format version, checksum, then compressed MessagePack."""

import struct
import zlib
from typing import Annotated, Any

import msgspec

from streameval.core.histogram.codec import compress, decompress
from streameval.errors import Unreadable

VERSION = 1

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]

_MAGIC = b"SEVL"
_HEADER = struct.Struct("<4sHI")


class Newer(Unreadable):
    """Whole, but in a format version that this release does not know."""


class Foreign(Unreadable):
    """Written by another program."""

    def __init__(self, cause: str = "it was not written by streameval") -> None:
        super().__init__(cause)


def seal(value: object) -> bytes:
    encoded = msgspec.msgpack.encode(value)
    if isinstance(value, msgspec.Struct):
        # Encoding checks no bounds. Better to fail here than to store what every reader would refuse.
        msgspec.msgpack.decode(encoded, type=type(value))
    body = compress(encoded)
    return _HEADER.pack(_MAGIC, VERSION, zlib.crc32(body)) + body


def unseal(data: bytes, kind: Any) -> Any:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise Foreign
    _, version, checksum = _HEADER.unpack_from(data)
    if version > VERSION:
        raise Newer(f"it has format version {version}, and this release reads up to {VERSION}")
    body = data[_HEADER.size :]
    if version == 0 or zlib.crc32(body) != checksum:
        raise Unreadable("its checksum is wrong")
    try:
        return msgspec.msgpack.decode(decompress(body), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreadable("its content is not of the expected kind") from None
