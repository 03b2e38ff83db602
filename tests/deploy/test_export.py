"""`streameval export`, and the files in deploy/ that it wrote."""

import pytest

from streameval.cli import export
from streameval.cli.parser import parse
from streameval.errors import Failure, UsageError
from tests.deploy.queries import DEPLOY

AS_IN_DEPLOY = ["--page-url", "http://127.0.0.1:9841"]


def run(*arguments):
    export.main(parse(["export", *map(str, arguments)], {})[1])


def contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_files_in_deploy_are_its_output(tmp_path):
    run(tmp_path / "new" / "directory", *AS_IN_DEPLOY)
    shipped = contents(DEPLOY).items()
    generated = {name: data for name, data in shipped if name.startswith(("grafana", "prometheus/alerts"))}
    written = contents(tmp_path / "new" / "directory")
    stale = {name for name in {*written, *generated} if written.get(name) != generated.get(name)}
    assert not stale, f"run `streameval export deploy --overwrite {' '.join(AS_IN_DEPLOY)}`"


def test_a_users_file_is_replaced_only_on_request(tmp_path):
    (tmp_path / "prometheus").mkdir()
    for name in ("alerts.yml", "prometheus.yml"):
        (tmp_path / "prometheus" / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(Failure, match=r"--overwrite:\n  \S+/prometheus/alerts.yml$"):
        run(tmp_path)
    assert contents(tmp_path) == before
    run(tmp_path, "--overwrite")
    run(tmp_path)  # Files that are as it would write them are not in the way.
    after = contents(tmp_path)
    assert after["prometheus/prometheus.yml"] == b"mine" and b"StreamevalAucDropped" in after["prometheus/alerts.yml"]


def test_a_file_where_a_directory_belongs(tmp_path):
    (tmp_path / "grafana").touch()
    with pytest.raises(Failure, match=r"cannot write .*grafana.*another directory"):
        run(tmp_path, "--overwrite")
    assert contents(tmp_path) == {"grafana": b""}


@pytest.mark.parametrize("url", ["host:9841", "http://", "http://a/{{ .X }}", "http://a/#x", "http://me:secret@a"])
def test_an_address_that_would_break_the_link_or_leak_is_refused(url, tmp_path):
    with pytest.raises(UsageError, match="--page-url") as refusal:
        run(tmp_path, "--page-url", url)
    assert "secret" not in str(refusal.value)
