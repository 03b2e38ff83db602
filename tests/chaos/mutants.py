"""Builds with a safeguard taken out, which the suite must catch. Each patches one function as a process starts."""

import inspect
import os
import pkgutil
import traceback
from pathlib import Path

import confluent_kafka

CHECKED_OFFSETS = "streameval.kafka.cluster:Cluster._offsets"  # All that the suite knows of the product's code.


def without_transaction():
    """Records are committed first, and their offsets afterwards."""

    class Producer(confluent_kafka.Producer):
        def send_offsets_to_transaction(self, *arguments):
            self.commit_transaction()
            self.begin_transaction()
            super().send_offsets_to_transaction(*arguments)

    confluent_kafka.Producer = Producer


def without_fencing():
    """Kafka checks no membership for offsets that come with the metadata of a consumer that has not joined."""

    class Consumer(confluent_kafka.Consumer):
        def subscribe(self, *arguments, **options):
            self._as_outsider = super().consumer_group_metadata()
            super().subscribe(*arguments, **options)

        def consumer_group_metadata(self):
            return self._as_outsider

    confluent_kafka.Consumer = Consumer


def without_offset_check():
    """Offset -1001, which librdkafka gives for a failed request, passes for an answer."""
    owner, _, name = CHECKED_OFFSETS.rpartition(".")
    checked = pkgutil.resolve_name(CHECKED_OFFSETS)
    assert "lowest" in inspect.signature(checked).parameters, f"{CHECKED_OFFSETS} no longer takes `lowest`"

    def unchecked(*arguments, **options):
        return checked(*arguments, **options | {"lowest": confluent_kafka.OFFSET_INVALID})

    setattr(pkgutil.resolve_name(owner), name, unchecked)


MUTANTS = {"transaction": without_transaction, "fencing": without_fencing, "offset-check": without_offset_check}


def start_up_code(without):
    """For `sitecustomize`, which child processes load too."""
    return f"{Path(__file__).read_text()}\napply({without!r})\n"


def apply(without):
    try:
        MUTANTS[without]()
    except Exception:  # Python would carry on after an error in `sitecustomize`, with the safeguard in place.
        traceback.print_exc()
        os._exit(70)
