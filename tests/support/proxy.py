"""A loopback proxy in front of a test's brokers, which can fail chosen requests or act just as one passes."""

import asyncio
import contextlib
import enum
import re
import struct
import threading
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from confluent_kafka.admin import AdminClient

from tests.support.topics import TIMEOUT_S, client_config, free_port


class Api(enum.IntEnum):
    PRODUCE = 0
    LIST_OFFSETS = 2
    METADATA = 3
    SYNC_GROUP = 14
    SASL_HANDSHAKE = 17
    API_VERSIONS = 18
    CREATE_TOPICS = 19
    DELETE_RECORDS = 21
    INIT_PRODUCER_ID = 22
    ADD_PARTITIONS_TO_TXN = 24
    ADD_OFFSETS_TO_TXN = 25
    END_TXN = 26
    TXN_OFFSET_COMMIT = 28
    DESCRIBE_CONFIGS = 32
    SASL_AUTHENTICATE = 36


class Fate(enum.Enum):
    CUT = "the connection is closed, as when a broker dies"
    DROP = "no answer ever comes"


class Rewrite(NamedTuple):
    """The broker gets this in place of the request's body."""

    body: bytes


class Answer(NamedTuple):
    """The client gets this as the body of a response, and the broker gets nothing."""

    body: bytes


class Request(NamedTuple):
    api: int
    client_id: str
    broker: str  # Its own address, not the proxy's.
    body: bytes

    def matches(self, api, pattern=""):
        """Names of topics and groups stand in a request as plain text, so a regular expression finds them."""
        return self.api == api and bool(re.search(pattern.encode("latin-1"), self.body, re.DOTALL))


class Proxy:
    """Use it in a `with` block. Clients given `bootstrap` stay with it: it puts its own ports in the answers."""

    def __init__(self, brokers):
        found = AdminClient(client_config(brokers)).list_topics(timeout=TIMEOUT_S).brokers.values()
        assert all(node.host in ("127.0.0.1", "localhost") for node in found), "the brokers must be on loopback"
        self._ports = {(node.host, node.port): free_port() for node in found}
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port in self._ports.values())
        self._rules, self._caps, self._clients = [], {}, set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._servers = [
            self._call(asyncio.start_server(partial(self._serve, *broker), "127.0.0.1", port, limit=1 << 20))
            for broker, port in self._ports.items()
        ]
        return self

    def __exit__(self, *_):
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)
        self._call(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextlib.contextmanager
    def applying(self, rule):
        """`rule(request)` sees each request before its broker does, and gives a `Fate`, `Rewrite`, `Answer` or None."""
        self._rules.append(rule)
        try:
            yield
        finally:
            self._rules.remove(rule)

    @contextlib.contextmanager
    def failing(self, is_wanted, fate=Fate.CUT):
        """Gives the list of the requests that have failed so far."""
        failed = []

        def rule(request):
            if not is_wanted(request):
                return None
            failed.append(request)
            return fate

        with self.applying(rule):
            yield failed

    @contextlib.contextmanager
    def at_first(self, is_wanted, action=lambda request: request):
        """Calls `action(request)` once, before that request goes on. Gives the future of its result."""
        done = Future()

        def rule(request):
            if not done.done() and is_wanted(request):
                done.set_result(action(request))

        with self.applying(rule):
            yield done

    def cap_versions(self, caps):
        """Pose as brokers that know each `Api` only up to a version. Clients connect again, as after an upgrade."""
        self._caps = caps
        self._call(self._disconnect())

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT_S)

    async def _disconnect(self):
        for client in self._clients:
            client.transport.abort()
        if serving := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(serving, timeout=1)

    async def _serve(self, host, port, from_client, to_client):
        self._clients.add(to_client)
        with contextlib.suppress(OSError):
            from_broker, to_broker = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
            handshakes = set()  # The correlation IDs of requests for API versions.
            await asyncio.gather(
                _relay(from_client, to_broker, partial(self._request, f"{host}:{port}", handshakes, to_client)),
                _relay(from_broker, to_client, partial(self._response, handshakes)),
            )
        to_client.close()
        self._clients.remove(to_client)

    def _request(self, broker, handshakes, to_client, frame):
        api, _, correlation_id, length = struct.unpack_from(">hh4sh", frame)
        if api == Api.API_VERSIONS:
            handshakes.add(correlation_id)
        request = Request(api, frame[10 : 10 + length].decode(), broker, frame[10 + length :])
        fates = [rule(request) for rule in list(self._rules)]
        if Fate.CUT in fates:
            raise ConnectionAbortedError
        for fate in fates:
            if isinstance(fate, Rewrite):
                return frame[: 10 + length] + fate.body
            if isinstance(fate, Answer):
                return to_client.write((4 + len(fate.body)).to_bytes(4) + correlation_id + fate.body)
        return None if Fate.DROP in fates else frame

    def _response(self, handshakes, frame):
        if frame[:4] in handshakes:
            return _capped(frame, self._caps)
        # Whatever the API and its version, an address is a host followed by a 32-bit port.
        for (host, port), ours in self._ports.items():
            frame = frame.replace(host.encode() + port.to_bytes(4), host.encode() + ours.to_bytes(4))
        return frame


async def _relay(reader, writer, change):
    with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
        while True:
            size = await reader.readexactly(4)
            if frame := change(await reader.readexactly(int.from_bytes(size))):
                writer.write(len(frame).to_bytes(4) + frame)
                await writer.drain()


def _capped(frame, caps):
    """An ApiVersions response, v3 or later: 7 bytes that end in a count plus one, then 7 bytes for each API."""
    capped = bytearray(frame)
    for start in range(7, 7 * frame[6], 7):
        api, lowest, highest = struct.unpack_from(">hhh", frame, start)
        struct.pack_into(">hhh", capped, start, api, lowest, min(highest, caps.get(api, highest)))
    return bytes(capped)
