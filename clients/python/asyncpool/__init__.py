"""Runs the jobs of the PostgreSQL extension asyncpool in Python."""

from .job import Job, NoRetry, Snooze
from .worker import Handler, Worker

__all__ = ["Handler", "Job", "NoRetry", "Snooze", "Worker"]
