"""The threads of workflows and streams. One that has finished a job waits a while for the next."""

import threading
from collections.abc import Callable, Iterable

from surefold.support.system import at_fork

_IDLE_SECONDS = 1.0
_IDLE_NAME = "surefold-idle"

_idle: list["_Worker"] = []  # Taking a worker from the list, which is atomic, gives the right to use it.

at_fork(after_in_child=_idle.clear)


class Job:
    """A function to run on a thread of its own."""

    def __init__(self, name: str, target: Callable[[], object]) -> None:
        self.name, self.target = f"surefold-{name}", target
        self.thread: threading.Thread | None = None
        self.unfinished = threading.Lock()

    def start(self) -> None:
        self.unfinished.acquire()
        try:
            worker = _idle.pop()
        except IndexError:
            worker = _Worker()
            worker.thread.start()
        worker.give(self)
        self.thread = worker.thread  # Last, so that after Ctrl-C nobody waits for a job that never began.


def join(jobs: Iterable[Job]) -> None:
    """Wait for jobs that have done their work to give their threads back."""
    for job in jobs:
        # A fork leaves no other thread alive.
        if job.thread and job.thread is not threading.current_thread() and job.thread.is_alive():
            with job.unfinished:
                pass


class _Worker:
    def __init__(self) -> None:
        # A daemon, so that user code which outlives a timeout or Ctrl-C cannot keep the process alive.
        self.thread = threading.Thread(target=self._serve, name=_IDLE_NAME, daemon=True)
        self._job: Job | None = None
        self._no_job = threading.Lock()
        self._no_job.acquire()

    def give(self, job: Job) -> None:
        self._job = job
        self._no_job.release()

    def _serve(self) -> None:
        self._no_job.acquire()
        while True:
            self._run_job()
            if not self._no_job.acquire(True, _IDLE_SECONDS):
                try:
                    _idle.remove(self)
                except ValueError:  # It was taken just now.
                    self._no_job.acquire()
                else:
                    return

    def _run_job(self) -> None:
        job, self._job = self._job, None
        assert job is not None
        self.thread.name = job.name
        try:
            job.target()
            _idle.append(self)
        finally:
            del job.target  # It refers to the run, which refers to the job.
            self.thread.name = _IDLE_NAME
            job.unfinished.release()
