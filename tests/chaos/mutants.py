"""Copies of the package with a safeguard taken out, which the suite must catch."""

import shutil
import sys
from pathlib import Path

import streameval

_TRANSACTOR = "        transactor = Transactor(self._cluster, self._transactional_id, _TRANSACTION_TIMEOUT_MS)\n"
_COMMIT = "            commit = partial(transactor.commit, membership=self._membership)\n"
_NO_ID = """\
        transactor = Transactor.__new__(Transactor)
        transactor._producer = self._cluster.producer()
"""
_PLAIN_COMMIT = """\
            def commit(records, ends):
                for record in records:
                    transactor._produce(record)
                transactor._producer.flush()
                consumer.commit(offsets=as_positions(ends), asynchronous=False)
                return True
"""
# Kafka checks no membership for offsets that come with the metadata of a consumer that never joined.
_OUTSIDER = """\
        with self._cluster.consumer(self._group) as outsider:
            self._anybody = outsider.consumer_group_metadata()
"""

# Replacements in kafka/stage.py.
MUTANTS = {
    "transaction": {_TRANSACTOR: _NO_ID, _COMMIT: _PLAIN_COMMIT},
    "fencing": {_TRANSACTOR: _TRANSACTOR + _OUTSIDER, _COMMIT: _COMMIT.replace("_membership", "_anybody")},
}


def build(without, directory):
    """The command that runs a copy, made in `directory`, without that safeguard."""
    package = shutil.copytree(Path(streameval.__file__).parent, Path(directory) / "streameval")
    path = package / "kafka" / "stage.py"
    source = path.read_text()
    for old, new in MUTANTS[without].items():
        assert source.count(old) == 1, f"{path.name} no longer has this line:\n{old}"
        source = source.replace(old, new)
    path.write_text(source)
    return ["env", f"PYTHONPATH={directory}", sys.executable, "-P", "-m", "streameval"]
