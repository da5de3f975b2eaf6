"""Claims jobs, runs their handlers in threads, and reports what became of them.

Besides the handlers' threads there is one to claim, one to complete jobs in batches, and one to
renew leases.  Each has a connection of its own.  One condition guards all that they share.
"""

import inspect
import json
import logging
import math
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import TypeVar

import psycopg

from .job import Job, NoRetry, Snooze
from .link import Link

CLAIM = """SELECT token, id, handler, payload, attempt, meta
           FROM asyncpool.claim(%s::text[], %s::integer, %s, %s::text)"""
AWAIT = "CALL asyncpool.await_jobs(%s::text[], %s, %s::text)"
COMPLETE = "SELECT asyncpool.complete(%s::bigint[], %s::jsonb, %s)"
FAIL = "SELECT asyncpool.fail(%s::bigint, %s::text, %s::text, %s)"
RENEW = "SELECT unnest(asyncpool.renew(%s::bigint[], %s))"
RELEASE = "SELECT asyncpool.release(%s::bigint[], now() + %s::interval)"

STALE = "AP005"
RETRY_SECONDS = 0.25

# With this many jobs queued, successes wait that long for others to share their call.
BUSY_JOBS = 250
LINGER_SECONDS = 0.005

#: What it returns is the job's result, as JSON.  If it raises, the attempt fails.
Handler = Callable[[Job], object]
H = TypeVar("H", bound=Handler)

log = logging.getLogger("asyncpool")


def is_transient(error: psycopg.Error) -> bool:
    """Whether the statement may succeed on another connection."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "25006", "40", "53", "57"))


def storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()


def tokens(jobs: Iterable[Job]) -> str:
    """As an array's text, which psycopg would take much longer to make from a list."""
    return f"{{{','.join([str(job.token) for job in jobs])}}}"


def results_array(results: Sequence[str]) -> str | None:
    return None if all(result == "null" for result in results) else f"[{','.join(results)}]"


class Worker:
    """Runs the jobs whose handlers are registered with it.

    conninfo     a URL or a libpq string; the default is the PG* variables
    concurrency  how many handlers run at once
    prefetch     how many more jobs to claim ahead
    lease        seconds after which a silent worker loses its jobs
    grace        seconds that running handlers have to finish when the worker stops
    pool         claim only from this asyncpool pool
    signals      those that stop the worker, if it runs in the main thread
    """

    def __init__(
        self,
        conninfo: str = "",
        *,
        concurrency: int = 10,
        prefetch: int = 0,
        lease: float = 30,
        grace: float = 5,
        pool: str | None = None,
        signals: Sequence[signal.Signals] = (signal.SIGTERM, signal.SIGINT),
    ) -> None:
        if concurrency < 1 or lease <= 0:
            raise ValueError("concurrency and lease must be above zero")
        if prefetch < 0 or grace < 0:
            raise ValueError("prefetch and grace must not be negative")
        self._conninfo = conninfo
        self._concurrency = concurrency
        self._prefetch = prefetch
        self._lease = timedelta(seconds=lease)
        self._grace = grace
        self._pool = pool
        self._signals = signals
        self._handlers: dict[str, Handler] = {}
        self._claiming = Link(conninfo)
        self._started = False

        # In these two, None tells a thread to leave.
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._succeeded: SimpleQueue[tuple[Job, str] | None] = SimpleQueue()
        # A queue, because nothing else is safe to use in a signal handler.
        self._stop_reasons: SimpleQueue[BaseException | None] = SimpleQueue()
        self._stopping = threading.Event()
        self._closing = threading.Event()

        self._changed = threading.Condition()
        self._held: dict[Job, float] = {}  # when each lease runs out
        self._running: set[Job] = set()  # these stay, even if lost, until the handler returns
        self._awaiting = False

    def handle(self, name: str) -> Callable[[H], H]:
        """A decorator that registers a handler, before run()."""

        def register(handler: H) -> H:
            if self._started:
                raise RuntimeError("handlers must be registered before run()")
            if name in self._handlers:
                raise ValueError(f'handler "{name}" is already registered')
            if inspect.iscoroutinefunction(handler):
                raise TypeError("a handler runs in a thread; call asyncio.run() inside it")
            self._handlers[name] = handler
            return handler

        return register

    def stop(self) -> None:
        """Make run() finish or release its jobs, and return.  Any thread may call it."""
        self._stop_reasons.put(None)

    def run(self) -> None:
        """Work until stopped.  Raises if the server refuses the claim itself."""
        if self._started:
            raise RuntimeError("a worker runs only once")
        if not self._handlers:
            raise RuntimeError("no handler is registered")
        self._started = True

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in self._signals:
                    previous = signal.signal(number, lambda *_: self.stop())
                    stack.callback(signal.signal, number, previous)
            for activity in [self._renew, self._complete] + [self._lane] * self._concurrency:
                self._start(activity, Link(self._conninfo))
            stack.callback(self._wind_down, self._start(self._claim, self._claiming))
            if error := self._await_stop():
                raise error

    def _await_stop(self) -> BaseException | None:
        # A signal that the system hands to another thread does not wake this one.
        while True:
            with suppress(Empty):
                return self._stop_reasons.get(timeout=0.5)

    def _start(self, activity: Callable[[Link], None], link: Link) -> threading.Thread:
        def main() -> None:
            try:
                with closing(link):
                    activity(link)
            except BaseException as error:
                self._stop_reasons.put(error)

        # A handler that never returns must not keep the process alive.
        thread = threading.Thread(target=main, name="asyncpool", daemon=True)
        thread.start()
        return thread

    def _claim(self, link: Link) -> None:
        failures = 0
        while not self._stopping.is_set():
            try:
                self._claim_once(link)
                failures = 0
            except psycopg.Error as error:
                if self._stopping.is_set():
                    break
                if (error.sqlstate or "").startswith(("22", "3F", "42")):
                    raise
                if failures == 0:
                    log.warning("cannot claim jobs: %s", error)
                failures += 1
                self._stopping.wait(RETRY_SECONDS * min(failures, 4))

    def _room(self) -> int:
        return self._concurrency + self._prefetch - max(len(self._held), len(self._running))

    def _claim_once(self, link: Link) -> None:
        """Claim what there is room for, then wait for more."""
        names = list(self._handlers)
        with self._changed:
            self._changed.wait_for(
                lambda: self._stopping.is_set() or self._room() >= max(1, self._prefetch / 2)
            )
            if self._stopping.is_set():
                return
            wanted = self._room()

        jobs = [Job(*row) for row in link.query(CLAIM, names, wanted, self._lease, self._pool)]
        with self._changed:
            self._held.update(dict.fromkeys(jobs, self._lease_end()))
            for job in jobs:
                self._queue.put(job)
            if len(jobs) == wanted or self._stopping.is_set():
                return
            self._awaiting = True
        try:
            link.query(AWAIT, names, self._lease / 3, self._pool)
        except psycopg.errors.QueryCanceled:
            pass  # The role has a statement_timeout.
        finally:
            with self._changed:
                self._awaiting = False

    def _lane(self, link: Link) -> None:
        """Run queued jobs, one after another."""
        while job := self._queue.get():
            if self._stopping.is_set():
                self._release(link, [job])
            elif not job._lost:
                try:
                    self._perform(link, job)
                except BaseException as error:
                    self._fail(link, job, error)

    def _perform(self, link: Link, job: Job) -> None:
        with ExitStack() as transaction:
            job._begin = lambda: link.begin(transaction)
            with self._changed:
                self._running.add(job)
            try:
                value = self._handlers[job.handler](job)
                result = "null" if value is None else json.dumps(value, allow_nan=False)
            finally:
                job._begin = None
                with self._changed:
                    self._running.remove(job)
                    if job not in self._held:
                        self._changed.notify_all()

            if job._lost:
                raise InterruptedError("the job is no longer this worker's")
            if job._connection is None:
                self._succeeded.put((job, result))
                return
            job._connection.execute(COMPLETE, (tokens([job]), results_array([result]), True))
        self._forget([job])

    def _fail(self, link: Link, job: Job, error: BaseException) -> None:
        if job._lost or getattr(error, "sqlstate", None) == STALE:
            self._forget([job])
        elif isinstance(error, Snooze):
            self._release(link, [job], error.delay)
        else:
            log.error("job %d failed", job.id, exc_info=error)
            message = storable(str(error) or type(error).__name__)
            detail = storable("".join(traceback.format_exception(error)))
            retry = not isinstance(error, NoRetry)
            self._give_up(link, [job], FAIL, job.token, message, detail, retry)

    def _release(self, link: Link, jobs: list[Job], delay: timedelta | None = None) -> None:
        if jobs:
            self._give_up(link, jobs, RELEASE, tokens(jobs), delay)

    def _give_up(self, link: Link, jobs: list[Job], sql: str, *values: object) -> None:
        """Should the server refuse to hear of it, the leases run out."""
        try:
            self._report(link, jobs, sql, *values)
        except psycopg.Error as error:
            log.warning("cannot give up jobs: %s", error)
        self._forget(jobs)

    def _complete(self, link: Link) -> None:
        """Jobs that end while one call is under way share the next."""
        while first := self._succeeded.get():
            if self._queue.qsize() >= BUSY_JOBS:
                time.sleep(LINGER_SECONDS)
            batch = [first]
            while not self._succeeded.empty() and (another := self._succeeded.get()):
                batch.append(another)
            self._complete_batch(link, batch)
            if self._closing.is_set() and not self._held:
                break

    def _complete_batch(self, link: Link, batch: list[tuple[Job, str]]) -> None:
        jobs = [job for job, _ in batch]
        results = results_array([result for _, result in batch])
        try:
            self._report(link, jobs, COMPLETE, tokens(jobs), results, False)
            self._forget(jobs)
        except psycopg.Error as error:
            # A result that the server refuses must fail only its own job.
            if len(batch) == 1:
                self._fail(link, jobs[0], error)
            else:
                for one in batch:
                    self._complete_batch(link, [one])

    def _report(self, link: Link, jobs: list[Job], sql: str, *values: object) -> None:
        """Send an outcome until it arrives or no longer matters.  A repeat is merely stale."""
        while True:
            try:
                link.query(sql, *values)
                return
            except psycopg.Error as error:
                if error.sqlstate == STALE:
                    return
                if not is_transient(error):
                    raise
                if self._closing.is_set() or all(job._lost for job in jobs):
                    log.warning("cannot report on jobs: %s", error)
                    return
            time.sleep(RETRY_SECONDS)

    def _forget(self, jobs: list[Job]) -> None:
        with self._changed:
            for job in jobs:
                self._held.pop(job, None)
            self._changed.notify_all()

    def _lease_end(self) -> float:
        return time.monotonic() + self._lease.total_seconds()

    def _renew(self, link: Link) -> None:
        period = pause = self._lease.total_seconds() / 3
        while not self._closing.wait(pause):
            with self._changed:
                held = dict(self._held)
            if not held:
                continue
            try:
                rows = link.query(RENEW, tokens(held), self._lease)
                stale = {token for token, in rows}
                held = {job: -math.inf if job.token in stale else self._lease_end() for job in held}
                pause = period
            except psycopg.Error as error:
                # Cut off from the server, a worker goes by its own clock.
                log.warning("cannot renew leases: %s", error)
                pause = min(period, 1)
            with self._changed:
                for job in held.keys() & self._held.keys():
                    self._held[job] = held[job]
                    if held[job] < time.monotonic():
                        job._lose()
                        self._forget([job])

    def _wind_down(self, claimer: threading.Thread) -> None:
        """Release the jobs that have not started, and after the grace those that have not ended."""
        timer = threading.Timer(self._grace, self._close)
        with self._changed:
            self._stopping.set()
            self._changed.notify_all()
            if self._awaiting:
                self._claiming.interrupt()
        timer.start()
        claimer.join()

        with closing(Link(self._conninfo)) as link:
            self._release(link, self._take_queued())
            with self._changed:
                self._changed.wait_for(lambda: self._closing.is_set() or not self._held)
                self._closing.set()
                abandoned = list(self._running & self._held.keys())
                for job in abandoned:
                    job._lose()
            timer.cancel()
            self._release(link, abandoned)

        with self._changed:
            self._changed.wait_for(lambda: not self._held, self._lease.total_seconds())
        self._succeeded.put(None)
        for _ in range(self._concurrency):
            self._queue.put(None)

    def _take_queued(self) -> list[Job]:
        jobs = []
        try:
            while job := self._queue.get_nowait():
                jobs.append(job)
        except Empty:
            pass
        return jobs

    def _close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify_all()
