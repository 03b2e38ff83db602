"""`consume()` and `value()` alone: the most that any Python consumer can do.

Leaves out everything else, even looking for errors among the messages.
"""

from benchmarks.peers.common import batches, finish

finish({"records": sum(map(len, batches()))})
