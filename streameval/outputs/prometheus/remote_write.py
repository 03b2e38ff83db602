"""Prometheus remote write 1.0. Samples leave in time order, one request at a time, so none overtakes another."""

import base64
import http.client
import logging
import re
import struct
import time
from functools import lru_cache
from importlib.metadata import version
from urllib.error import HTTPError
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import cramjam
import numpy as np

from streameval.config.settings import RemoteWrite
from streameval.core.arrays import Ints
from streameval.errors import Failure, UsageError
from streameval.outputs.prometheus.samples import Catalogue, Name, Scrape
from streameval.outputs.terminal import printable
from streameval.units import format_instant

log = logging.getLogger(__name__)

BATCH_SAMPLES = 5000
RETRY_WAITS_S = (0.25, 0.5, 1, 2, 4, 8, 15, 30)
_TIMEOUT_S = 30

_PROTOCOL = {
    "Content-Encoding": "snappy",
    "Content-Type": "application/x-protobuf",
    "User-Agent": f"streameval/{version('streameval')}",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}
_STALE = struct.pack("<Q", 0x7FF0000000000002)  # The NaN that ends a series.

# Some releases answer these with status 500, yet trying again cannot help.
_TOO_OLD = re.compile(r"out of order|out of bounds|too old|too far behind|duplicate sample", re.IGNORECASE)
_ORDER_REMEDY = (
    "the server takes no samples this old, or has others for these series and times. Set "
    "storage.tsdb.out_of_order_time_window in Prometheus's configuration to cover the range, narrow --from and "
    "--to, or use --format openmetrics with promtool"
)
_LOGIN_REMEDY = "check --remote-write-user and --remote-write-password, --remote-write-token or --remote-write-header"
_REMEDIES = {
    401: _LOGIN_REMEDY,
    403: _LOGIN_REMEDY,
    404: "the URL usually ends in /api/v1/write, and Prometheus needs --web.enable-remote-write-receiver",
}


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the credentials elsewhere, and turn the request into a GET that seems to succeed."""

    def redirect_request(self, *_: object) -> None:
        return None


class Endpoint:
    def __init__(self, settings: RemoteWrite) -> None:
        url = _parsed(settings.url)
        host = url.netloc.rpartition("@")[2]
        self.shown = f"{url.scheme}://{host}{url.path}"  # A login or a query may hold a secret.
        self._url = url._replace(netloc=host).geturl()
        user = settings.user or unquote(url.username or "")
        password = settings.password or unquote(url.password or "")
        token = settings.token
        if bool(user) != bool(password) or (user and token):
            raise UsageError("give --remote-write-user with --remote-write-password, or else --remote-write-token")
        basic = base64.b64encode(f"{user}:{password}".encode()).decode() if user else ""
        self._headers = dict(settings.headers)
        self._secrets = sorted(filter(None, [password, token, basic, url.query, *self._headers.values()]), key=len)
        if token or basic:
            self._headers["Authorization"] = f"Bearer {token}" if token else f"Basic {basic}"
        for name, value in self._headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise UsageError("--remote-write-header and --remote-write-token take one line of ASCII each")
            if name.title() in _PROTOCOL:
                raise UsageError(f"--remote-write-header {name} is set by the protocol; leave it out")
        self._opener = build_opener(_NoRedirects)

    def post(self, series: list[bytes]) -> None:
        """Tries again after status 429, 5xx and a broken connection, as the specification says; never after others."""
        body = bytes(cramjam.snappy.compress_raw(b"".join(series)))
        for wait_s in (*RETRY_WAITS_S, None):
            try:
                with self._opener.open(Request(self._url, body, self._headers | _PROTOCOL), timeout=_TIMEOUT_S):
                    return
            except HTTPError as error:
                said = self._without_secrets(error)
                cause = f"{self.shown} answered {error.code}{f' ({said})' if said else ''}"
                if _TOO_OLD.search(said):
                    raise Failure(f"{cause}: {_ORDER_REMEDY}") from None
                if error.code != 429 and error.code < 500:
                    raise Failure(f"{cause}; {_REMEDIES.get(error.code, 'check --remote-write')}") from None
                if wait_s and (asked := error.headers.get("Retry-After", "")).isdecimal():
                    wait_s = max(wait_s, min(int(asked), 60))
            except (OSError, http.client.HTTPException) as error:
                reason = error if isinstance(error, OSError) else "it does not speak HTTP"
                cause = f"cannot reach {self.shown} ({getattr(error, 'reason', reason)})"
            if wait_s is None:
                raise Failure(f"{cause}; check --remote-write and the server, and try again")
            log.warning("%s; trying again in %g s", cause, wait_s)
            time.sleep(wait_s)

    def _without_secrets(self, error: HTTPError) -> str:
        """The start of the answer, in which a server may repeat the request."""
        try:
            with error:
                said = error.read(65_536).decode(errors="replace")
        except OSError, http.client.HTTPException:
            return ""
        for secret in reversed(self._secrets):
            said = said.replace(secret, "***")
        return printable(" ".join(said.split())[:200])


def _parsed(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and re.fullmatch(r"[!-~]+", text):
            return url
    except ValueError:
        pass
    raise UsageError("--remote-write takes a URL such as http://localhost:9090/api/v1/write")


class Sender:
    """Gathers samples into requests. Scrapes come in time order, and `finish` sends the rest."""

    def __init__(self, endpoint: Endpoint, catalogue: Catalogue) -> None:
        self._endpoint, self._catalogue = endpoint, catalogue
        self._labels: list[bytes] = []  # By id.
        self._last_ids: Ints = np.empty(0, np.int64)
        self._waiting: list[bytes] = []
        self._oldest_waiting_ms = self._sent = 0

    def add(self, scrape: Scrape) -> None:
        at_ms, ids, values = scrape
        labels = self._labels
        labels += map(_labels, self._catalogue.names[len(labels) :])
        # Without a marker, a value that has become undefined would stay in view for five minutes.
        ended, self._last_ids = np.setdiff1d(self._last_ids, ids, assume_unique=True).tolist(), ids
        numbers = values.astype("<f8").tobytes() + _STALE * len(ended)
        stamp = b"\x10" + _varint(at_ms % (1 << 64))
        lead = bytes([0x12, 9 + len(stamp), 0x09])
        if not self._waiting:
            self._oldest_waiting_ms = at_ms
        self._waiting += [
            _field(1, labels[id_] + lead + numbers[8 * n : 8 * n + 8] + stamp)
            for n, id_ in enumerate([*ids.tolist(), *ended])
        ]
        while len(self._waiting) >= BATCH_SAMPLES:
            self._post()
            self._oldest_waiting_ms = at_ms

    def finish(self) -> None:
        if self._waiting:
            self._post()
        log.info("sent %s samples to %s", f"{self._sent:,}", self._endpoint.shown)

    def _post(self) -> None:
        request, self._waiting = self._waiting[:BATCH_SAMPLES], self._waiting[BATCH_SAMPLES:]
        accepted = "No request was accepted"
        if self._sent:
            accepted = f"All samples before {format_instant(self._oldest_waiting_ms)} were accepted"
        try:
            self._endpoint.post(request)
        except Failure as failure:
            raise Failure(f"{failure}. {accepted}") from None
        self._sent += len(request)


# The whole of the protocol's schema:
#   WriteRequest {TimeSeries = 1}   TimeSeries {Label = 1, sorted by name; Sample = 2}
#   Label {string name = 1; string value = 2}   Sample {double value = 1; int64 milliseconds = 2}


def _labels(name: Name) -> bytes:
    pairs = sorted([("__name__", name.prefix + name.metric), *name.labels])
    return b"".join(_field(1, _field(1, key.encode()) + _field(2, value.encode())) for key, value in pairs)


def _field(number: int, data: bytes) -> bytes:
    return _field_head(number, len(data)) + data


@lru_cache(4096)
def _field_head(number: int, size: int) -> bytes:
    return _varint(number << 3 | 2) + _varint(size)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
