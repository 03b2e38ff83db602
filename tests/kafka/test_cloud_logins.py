"""Logins by token. A proxy takes the token in the broker's place, and nothing here leaves loopback."""

import base64
import json
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import Credentials

from streameval.config import Config
from streameval.errors import Failure, UsageError
from streameval.kafka.client_settings import user_settings
from streameval.kafka.cluster import Cluster
from streameval.kafka.reading import read_to_end
from streameval.kafka.transactions import Outgoing, Transactor, write_plainly
from tests.support.proxy import Answer, Api
from tests.support.topics import create_topic, unique, wait_for

IAM = ["sasl.mechanism=AWS_MSK_IAM"]


def connection(brokers, settings):
    return Config.of({"brokers": [brokers], "kafka": settings}).connection


@pytest.fixture
def credentials(monkeypatch):
    """A list whose last item is what the signer finds, in place of its own look-up."""
    found = [Credentials("FIRSTKEY", "s3cr3t")]
    monkeypatch.setattr(MSKAuthTokenProvider, "__load_default_credentials__", lambda: found[-1])
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name, raising=False)
    return found


@pytest.fixture
def tokens(proxy):
    """Those that clients have signed in with."""
    seen = []

    def accept(request):
        if request.api == Api.SASL_HANDSHAKE:
            return Answer(struct.pack(">hih", 0, 1, 11) + b"OAUTHBEARER")
        if request.api == Api.SASL_AUTHENTICATE:
            seen.append(request.body.partition(b"auth=Bearer ")[2].partition(b"\x01")[0].decode())
            return Answer(struct.pack(">hhiq", 0, -1, 0, 0))
        return None

    with proxy.applying(accept):
        yield seen


def use_every_kind_of_client(cluster, topic):
    assert cluster.find(topic)
    write_plainly(cluster, [Outgoing(topic, None, b"hello")])
    Transactor(cluster, unique(), 10_000)
    assert [message.value() for message in read_to_end(cluster, topic, 0, 1)] == [b"hello"]


def signed_for(token):
    """The access key, region and service."""
    url = base64.urlsafe_b64decode(token + "==").decode()
    key, _, region, service, _ = parse_qs(urlsplit(url).query)["X-Amz-Credential"][0].split("/")
    return key, region, service


def test_the_iam_login_is_signed_and_renewed(brokers, proxy, tokens, credentials, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", 3)
    topic = create_topic(brokers)
    cluster = Cluster(connection(proxy.bootstrap, [*IAM, "security.protocol=SASL_PLAINTEXT"]))
    use_every_kind_of_client(cluster, topic)
    assert set(map(signed_for, tokens)) == {("FIRSTKEY", "eu-west-1", "kafka-cluster")}

    credentials.append(Credentials("SECONDKEY", "s3cr3t"))
    idle = cluster.producer()  # Nothing polls it, as nothing polls a monitor's between its transactions.
    credentials.append(Credentials("THIRDKEY", "s3cr3t"))
    del cluster

    def signs_in_anew():
        proxy.cap_versions({})
        return idle.list_topics(topic, 30) and signed_for(tokens[-1])[0] == "THIRDKEY"

    wait_for(signs_in_anew, interval=1)


@pytest.mark.parametrize("host", ["b-1.x.c2.kafka.eu-north-1", "boot-x.c1.kafka-serverless.eu-north-1"])
def test_the_region_comes_from_the_brokers_name(credentials, host):
    settings = user_settings(connection(f"{host}.amazonaws.com:9098", IAM))  # No client is made.
    token, expiry_s = settings["oauth_cb"](None)
    assert signed_for(token)[1] == "eu-north-1" and 0 < expiry_s - time.time() <= 900
    assert (settings["security.protocol"], settings["sasl.mechanism"]) == ("SASL_SSL", "OAUTHBEARER")


def test_what_the_iam_login_lacks_is_named(credentials, monkeypatch):
    wanted = connection("127.0.0.1:1", IAM)
    with pytest.raises(UsageError, match="set AWS_REGION"):
        user_settings(wanted)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    credentials.append(None)
    with pytest.raises(Failure, match="no usable AWS credentials"):
        user_settings(wanted)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UsageError, match=r"'aws' extra: .* pip install .*aws-msk-iam-sasl-signer-python"):
        user_settings(wanted)


@pytest.mark.parametrize("key", ["oauth_cb", "error_cb", "logger"])
def test_a_setting_that_takes_a_python_object_is_refused(key):
    with pytest.raises(UsageError, match="AWS_MSK_IAM"):
        user_settings(connection("127.0.0.1:1", [f"{key}=module.function"]))


def test_an_oidc_token_is_fetched_and_used(brokers, proxy, tokens):
    claims = json.dumps({"sub": "streameval", "exp": int(time.time()) + 3600}).encode()
    token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b"{}", claims, b"signature"))

    class TokenServer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:s3cr3t').decode()}"
            self.send_response(200 if known else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token}).encode())

    with HTTPServer(("127.0.0.1", 0), TokenServer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        oidc = ["method=oidc", "client.id=me", "client.secret=s3cr3t"]
        oidc.append(f"token.endpoint.url=http://127.0.0.1:{server.server_port}/token")
        settings = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=OAUTHBEARER"]
        settings += [f"sasl.oauthbearer.{setting}" for setting in oidc]
        use_every_kind_of_client(Cluster(connection(proxy.bootstrap, settings)), create_topic(brokers))
        server.shutdown()
    assert set(tokens) == {token}
