"""One `Cluster` for each connection in a process, since every admin client costs threads and sockets."""

import threading

from streameval.config.settings import Connection
from streameval.kafka.cluster import Cluster

_clusters: dict[tuple[type[Cluster], Connection], Cluster] = {}
_lock = threading.Lock()


def shared_cluster(connection: Connection, kind: type[Cluster] = Cluster) -> Cluster:
    with _lock:
        if (kind, connection) not in _clusters:
            _clusters[kind, connection] = kind(connection)
        return _clusters[kind, connection]
