"""The jobs of a join that run in workers."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event

from streameval.join.health import JoinReport
from streameval.service.threads import Supervisor, finished
from streameval.service.workers import MakeWork, Task, Workers

_STOP_PATIENCE_S = 20


class Jobs:
    def __init__(self, tasks: list[Task], stop: Event) -> None:
        self._tasks, self._stop = tasks, stop

    def await_start(self) -> bool:
        """False if they are stopped first, as by a failure."""
        for task in self._tasks:
            while not (task.reported.wait(0.1) or self._stop.is_set()):
                pass
        return not self._stop.is_set()

    def reports(self) -> list[JoinReport]:
        return [task.report.outdated() if task.silent else task.report for task in self._tasks]


@contextmanager
def running_jobs(makes: Sequence[MakeWork], workers: Workers, report_ms: int, stop: Event) -> Iterator[Jobs]:
    """A job that fails sets `stop`, and its failure is raised at the end."""
    supervisor = Supervisor(stop)
    tasks = [Task(workers, ("join", number), make, report_ms) for number, make in enumerate(makes)]
    threads = [supervisor.start(partial(work, task, stop)) for task in tasks for work in (_follow, _stop)]
    try:
        yield Jobs(tasks, stop)
    finally:
        stop.set()
        finished(threads, _STOP_PATIENCE_S)
        try:
            supervisor.raise_failure()
        finally:
            for task in tasks:
                task.abandon()


def _follow(task: Task, _: Event) -> None:
    deque(task.messages(), maxlen=0)


def _stop(task: Task, stop: Event) -> None:
    stop.wait()
    task.stop()
