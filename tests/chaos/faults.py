"""Which faults there are, how often each comes, and the moments at which they strike."""

import collections
from typing import NamedTuple

from tests.support.proxy import Api


class Moment(NamedTuple):
    """A request on its way from a replica to a broker. A fault strikes one of the two just as it passes."""

    api: Api
    pattern: str = ""
    in_handover: bool = False  # It comes only once a replica has gone, so one is killed first.
    command: str | None = None  # If only one of them sends it.


_STATE = "-snapshots|-join-state"
_EARLIEST = "\xff{7}\xfe"  # The time -2, by which a partition's new owner asks for its first offset.

# Named after the broker that the request goes to.
MOMENTS = {
    "leader": Moment(Api.PRODUCE),
    "leader asked for offsets": Moment(Api.LIST_OFFSETS),
    "leader in a rebalance": Moment(Api.LIST_OFFSETS, f"input.*{_EARLIEST}", in_handover=True),
    "leader in a restore": Moment(Api.LIST_OFFSETS, _STATE, in_handover=True),
    "leader in a snapshot": Moment(Api.PRODUCE, _STATE),
    "group coordinator": Moment(Api.TXN_OFFSET_COMMIT),
    "group coordinator in a rebalance": Moment(Api.SYNC_GROUP, in_handover=True),
    "transaction coordinator": Moment(Api.END_TXN),
    "transaction coordinator between records and offsets": Moment(Api.ADD_OFFSETS_TO_TXN),
    "transaction coordinator in a restore": Moment(Api.INIT_PRODUCER_ID, "-aggregator", True, "run"),
    "transaction coordinator in a snapshot": Moment(Api.ADD_PARTITIONS_TO_TXN, _STATE),
}


class Fault(NamedTuple):
    kind: str  # A method of `Chaos`.
    command: str = "run"  # Whose replicas it strikes, or whose broker.
    moment: str | None = None


# How often each kind comes in a hundred faults. A broker is slow to start, so few are restarted.
MIX = {
    "kill_replica": 22,
    "freeze_replica": 14,
    "add_replica": 12,
    "stop_replica": 12,
    "jump_clock": 12,
    "fail_requests": 9,
    "burst": 7,
    "compact": 2,
    "kill_broker": 4,
    "freeze_broker": 5,
    "stop_broker": 1,
}


def plan(random, count):
    """`count` faults in the proportions of `MIX`. Each kind goes through all moments before it repeats one."""
    kinds = _shuffled_for_ever(random, list(collections.Counter(MIX).elements()))
    moments = dict.fromkeys(MIX, (None,))
    moments |= dict.fromkeys(["kill_broker", "freeze_broker"], tuple(MOMENTS))
    moments |= dict.fromkeys(["kill_replica", "freeze_replica"], (*MOMENTS, *[None] * len(MOMENTS)))
    moments = {kind: _shuffled_for_ever(random, choices) for kind, choices in moments.items()}
    faults = []
    for _ in range(count):
        moment = next(moments[kind := next(kinds)])
        command = (moment and MOMENTS[moment].command) or random.choice(["run", "join"])
        faults.append(Fault(kind, command, moment))
    return faults


def _shuffled_for_ever(random, items):
    while True:
        yield from random.sample(items, len(items))
