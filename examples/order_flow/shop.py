"""The application: three handlers, and the webhook that signals a payment."""

from typing import Any

import psycopg
from asyncpool import Job, NoRetry, Worker
from web import post


def webhook(path: str, body: Any) -> int:
    """A repeat, or one that comes after the deadline, changes nothing."""
    with psycopg.connect() as db:
        db.execute("SELECT asyncpool.signal(%s)", [f"paid {body['order']}"])
    return 200


def make_worker(provider_port: int) -> Worker:
    worker = Worker()

    def call(path: str, job: Job) -> None:
        # A request can be repeated, so it carries a key by which the provider can tell.
        status = post(provider_port, path, {"key": job.id, **job.payload})
        if status != 200:
            raise (NoRetry if status < 500 else RuntimeError)(f"{path} answered {status}")

    @worker.handle("charge")
    def charge(job: Job) -> None:
        call("/charge", job)

    @worker.handle("mail")
    def mail(job: Job) -> None:
        call("/mail", job)
        job.transaction().execute(
            "UPDATE example_shop.orders SET state = 'confirmed' WHERE id = %(order)s", job.payload
        )

    @worker.handle("compensate")
    def compensate(job: Job) -> None:
        call("/refund", job)
        # This commits with the job, so the stock comes back exactly once.
        job.transaction().execute(
            """WITH o AS (UPDATE example_shop.orders SET state = 'canceled' WHERE id = %(order)s
                          RETURNING product, reserved)
               UPDATE example_shop.stock s SET available = available + 1
               FROM o WHERE s.product = o.product AND o.reserved""",
            job.payload,
        )

    return worker
