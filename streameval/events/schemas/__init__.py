"""Avro and Protobuf payloads, by a registry's schemas or by a file's.

A scan takes the mapped fields from all the payloads of a batch at once, straight into columns. What it gives up, such
as a damaged payload, is read by the format's library, written out as JSON and read as JSON is. That way alone rejects.
"""

import re

from streameval.config.settings import Decoding
from streameval.errors import needs_extra
from streameval.events.fields import Node
from streameval.events.schemas.transcoding import Transcoder


def transcoder(decoding: Decoding, wanted: Node) -> Transcoder | None:
    """None if payloads are JSON already."""
    if decoding.schema:
        with needs_extra("schemas", "--schema"):
            from streameval.events.schemas import local
        return local.load(decoding.schema, decoding.message, wanted)
    if decoding.schema_registry:
        with needs_extra("schemas", "--schema-registry"):
            from streameval.events.schemas.framed import RegistryTranscoder
        return RegistryTranscoder(decoding, wanted)
    return None


def without_login(url: str) -> str:
    return ",".join(re.sub(r"^(\s*\w+://)?.*@", r"\1", part) for part in re.split(r",(?=\s*https?://)", url))
