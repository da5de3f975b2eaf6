"""What a handler is given, and what it can raise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event
from typing import Any

from .link import Connection


class NoRetry(Exception):
    """Raised by a handler to fail its job for good."""


class Snooze(Exception):
    """Raised by a handler to have its job run again later, spending no attempt."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"snoozed for {seconds} s")
        self.delay = timedelta(seconds=seconds)


@dataclass(eq=False)
class Job:
    """One attempt at a job."""

    token: int
    #: The same in every attempt, so it serves as an idempotency key.
    id: int
    handler: str
    payload: Any
    #: Counts from 1.
    attempt: int
    meta: Any

    _lost: bool = field(default=False, repr=False)
    _begin: Callable[[], Connection] | None = field(default=None, repr=False)
    _connection: Connection | None = field(default=None, repr=False)

    @property
    def canceled(self) -> Event:
        """Set once the job is no longer this worker's.  What the handler does next is ignored."""
        # Made on demand, since it is a good part of what a job costs.  setdefault() is atomic.
        event: Event = vars(self).get("_event") or vars(self).setdefault("_event", Event())
        return event

    def _lose(self) -> None:
        self._lost = True
        self.canceled.set()

    def transaction(self) -> Connection:
        """The connection on which the job will complete, inside a transaction.

        What the handler writes there happens exactly once.  The worker commits or rolls back.
        """
        if self._begin is None:
            raise RuntimeError("the handler has already returned")
        if self._connection is None:
            self._connection = self._begin()
        return self._connection
