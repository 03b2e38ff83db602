"""Tasks of several monitors in one worker, when one of them fails, is not listened to, or kills the process."""

import contextvars
from functools import partial

import pytest

from streameval import logs
from streameval.errors import Failure
from streameval.service.workers import Task, Workers
from tests.fleet.work import Work


def started(workers, monitor, then):
    def start():
        logs.MONITOR.set(monitor)
        return Task(workers, "place", partial(Work, then), 100)

    task = contextvars.copy_context().run(start)
    task.rest = task.messages()
    next(task.rest)
    return task


def end(task):
    task.stop()
    for _ in task.rest:
        pass


def test_a_task_disturbs_no_other_unless_it_kills_their_worker_and_then_they_part(capfd):
    workers = Workers()
    killer, unheard = started(workers, "a", "exit"), started(workers, "b", "chatter")
    with pytest.raises(Failure, match="unexpected KeyError"):
        end(started(workers, "c", "raise"))
    assert "[c] unexpected error" in capfd.readouterr().err
    end(started(workers, "c", "end"))
    assert workers.process_ids == [killer.report] == [unheard.report]

    killer.stop()
    for task in (killer, unheard):
        with pytest.raises(Failure, match="child process was killed"):
            list(task.rest)
    killer, other = started(workers, "a", "exit"), started(workers, "b", "end")
    with pytest.raises(Failure, match="child process was killed"):
        end(killer)
    end(other)
    assert not workers.process_ids
