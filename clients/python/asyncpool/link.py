"""A connection that is opened on demand, and again after it breaks."""

import os
import socket
from contextlib import ExitStack, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

Connection = psycopg.Connection[tuple[Any, ...]]

# These find a server that has vanished without closing its connections.
DEFAULTS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


class Link:
    """Belongs to one thread.  It keeps no state in the session, so a pooler may serve it."""

    def __init__(self, conninfo: str) -> None:
        self._parameters = DEFAULTS | conninfo_to_dict(conninfo)
        self._connection: Connection | None = None

    def _open(self) -> Connection:
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(
                autocommit=True, prepare_threshold=None, **self._parameters
            )
        return self._connection

    def query(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Run one statement.  After an error the next may find another server."""
        try:
            cursor = self._open().execute(sql, values)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error:
            self.close()
            raise

    def begin(self, stack: ExitStack) -> Connection:
        """Start a transaction, which ends when the stack does."""
        try:
            stack.enter_context(self._open().transaction())
        except psycopg.OperationalError:
            # The connection may have broken while it was idle.
            self.close()
            stack.enter_context(self._open().transaction())
        return self._open()

    def interrupt(self) -> None:
        """From another thread: make the statement in progress fail."""
        if connection := self._connection:
            with suppress(OSError, psycopg.Error):
                with socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
                    duplicate.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
