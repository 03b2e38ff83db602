"""A Schema Registry's answers: a schema, a certain "no such schema", or a fault that is not the record's."""

import re
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from streameval.config import values
from streameval.config.settings import Decoding
from streameval.config.sources import client_settings
from streameval.errors import Failure, UsageError
from streameval.events.decoding import RegistryDown
from streameval.events.schemas import without_login

# The client would wait for ever, and a process cannot stop while it waits.
_DEFAULTS = {"timeout": 3, "max.retries": 1, "retries.wait.ms": 500, "retries.max.wait.ms": 500}
_NUMBERS = {*_DEFAULTS, "cache.capacity", "cache.latest.ttl.sec"}
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


class NoSuchSchema(Exception):
    pass


class RegisteredSchema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    source: str
    references: dict[str, str]  # Sources by name, each after those that it uses.


class Registry:
    def __init__(self, decoding: Decoding) -> None:
        url = str(decoding.schema_registry)
        if not url.startswith(("http://", "https://")) or not all(
            re.match(r"\s*https?://.", u) for u in url.split(",")
        ):
            raise UsageError("--schema-registry: write a URL such as http://localhost:8081")
        self._name = f"the schema registry at {without_login(url)}"
        try:
            self._client = SchemaRegistryClient({**_DEFAULTS, **_settings(decoding), "url": url})
        except OSError as error:
            raise UsageError(f"--registry: cannot load the files of the ssl.* settings: {error.strerror}") from None
        except (ValueError, TypeError) as error:
            raise UsageError(f"--registry: {re.sub(r'[^ ]*@', '', str(error))}") from None

    def find(self, schema_id: int | uuid.UUID) -> RegisteredSchema:
        if isinstance(schema_id, uuid.UUID):
            schema = self._ask(lambda: _whole(self._client.get_schema_by_guid(str(schema_id))))
        else:
            schema = self._ask(lambda: _whole(self._client.get_schema(schema_id)))
        kind = schema.schema_type or "AVRO"
        references: dict[str, str] = {}
        if kind != "JSON":
            self._gather(schema, references, set())
        return RegisteredSchema(kind, schema.schema_str, references)

    def _gather(self, schema: Any, sources: dict[str, str], seen: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                inner = self._version(reference.subject, reference.version)
                self._gather(inner, sources, seen)
                sources[reference.name] = inner.schema_str

    def _version(self, subject: str, version: int) -> Any:
        return self._ask(lambda: _whole(self._client.get_version(subject, version, True).schema))

    def _ask[T](self, question: Callable[[], T]) -> T:
        """The text of an error is left out unless it cannot hold a secret."""
        try:
            return question()
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status in (401, 403):
                raise self._refusal(f"HTTP {status}") from None
            # Other 404s come from a wrong URL or a proxy, or from a registry older than GUIDs.
            if error.error_code in (_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA) or (
                error.error_code == 404 and self._answers()
            ):
                raise NoSuchSchema from None
            cause = f"HTTP {status}"
        except OAuthTokenError as error:
            if refused := re.search(r"(invalid|unauthorized)_(client|scope|grant)|access_denied", error.message):
                raise self._refusal(refused[0]) from None
            cause = "no OAuth token could be had"
        except Exception as error:
            self._client.clear_caches()  # It would keep an answer that is not whole.
            kind = type(error).__name__
            cause = str(error) if kind == "ConnectError" else kind

        def is_over() -> bool:
            try:
                self._ask(question)
            except (NoSuchSchema, Failure) as outcome:
                return not isinstance(outcome, RegistryDown)
            return True

        raise RegistryDown(f"{self._name} is not answering ({cause}); check it, and --schema-registry", is_over)

    def _answers(self) -> bool:
        try:
            return isinstance(self._client.get_schema_types(), list)
        except Exception:
            return False

    def _refusal(self, cause: str) -> Failure:
        return Failure(
            f"{self._name} refused the login ({cause}); set --registry-file basic.auth.user.info=FILE, "
            "or the bearer.auth.* settings, for an account that may read schemas"
        )


class NotASchema(Exception):
    """Something else answered in the registry's place."""


def _whole(schema: Any) -> Any:
    if schema.schema_str is None:
        raise NotASchema
    return schema


def _settings(decoding: Decoding) -> dict[str, Any]:
    settings = client_settings(decoding.registry, decoding.registry_file, "--registry-file")
    for key in _NUMBERS & settings.keys():
        try:
            settings[key] = values.number(0)(settings[key])
        except ValueError as error:
            raise UsageError(f"--registry {key}: {error}") from None
    return settings
