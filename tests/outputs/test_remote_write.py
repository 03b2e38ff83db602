"""Against a stub on loopback that answers as told. tests/replay has the real Prometheus."""

import base64

import numpy as np
import pytest

from streameval.errors import Failure
from streameval.outputs.prometheus import remote_write
from streameval.units import DAY, MINUTE
from tests.replay.events import Events, deliver_batches

START = 20_000 * DAY


def send(url, *options):
    deliver_batches([Events.at(START + 1000 * np.arange(180)).batch()], "--step", "1m", "--remote-write", url, *options)


def test_passing_faults_are_retried_with_the_same_request(stub):
    stub.answers = [(503, ""), (429, ""), (None, "")]
    send(stub.url, "--remote-write-token", "t0ken", "--remote-write-header", "X-Scope-OrgID=team")
    assert len(stub.requests) == 4 and len({body for _, body in stub.requests}) == 1
    headers = stub.requests[-1][0]
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer t0ken", "team")
    assert (headers["Content-Encoding"], headers["X-Prometheus-Remote-Write-Version"]) == ("snappy", "0.1.0")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(400, "no")], r"answered 400 \(no\).*No request was accepted"),
        ([(302, "")], "answered 302"),
        ([(404, "")], "enable-remote-write-receiver"),
        ([(500, "too old sample")], "out_of_order_time_window"),
        ([(500, "")] * 4, "answered 500; .* try again"),
        ([(204, ""), (204, ""), (400, "")], "All samples before 2024-10-04T00:0[23]:00Z were accepted"),
    ],
)
def test_refusals_end_the_run_with_a_remedy(stub, monkeypatch, answers, message):
    monkeypatch.setattr(remote_write, "BATCH_SAMPLES", 400)
    stub.answers = list(answers)
    with pytest.raises(Failure, match=message):
        send(stub.url)
    assert len(stub.requests) == len(answers)


def test_secrets_are_sent_but_never_shown(stub, caplog):
    login = base64.b64encode(b"me:hunter@2").decode()
    stub.answers = [(500, f"Basic {login}"), (401, "hunter@2 is wrong for key=k3y")]
    with pytest.raises(Failure, match="401") as failure:
        send(stub.url.replace("//", "//me:hunter%402@") + "?key=k3y")
    assert stub.requests[0][0]["Authorization"] == f"Basic {login}"
    assert "trying again" in caplog.text
    assert not any(secret in f"{failure.value}{caplog.text}" for secret in ("hunter", login, "k3y"))


def test_a_value_that_becomes_undefined_ends_at_once(prometheus):
    server = prometheus(remote_write=True)
    events = Events.at(START + 1000 * np.arange(120))
    events.labels[60:] = 0
    deliver_batches([events.batch()], "--step", "1m", "--window", "1m", "--remote-write", server.write_url)
    assert [len(server.query("streameval_roc_auc", (START + n * MINUTE) / 1000)) for n in (1, 2)] == [2, 0]
