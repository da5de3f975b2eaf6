"""Places five orders with a mock provider of payments and mail, and shows how each ends.

    PYTHONPATH=$PWD/clients/python scripts/with-server python3 examples/order_flow/demo.py

It uses the database that the PG* variables name.  Clean up: DROP SCHEMA example_shop CASCADE
"""

import logging
from collections import defaultdict
from pathlib import Path
from threading import Thread
from typing import Any

import psycopg
from shop import make_worker, webhook
from web import post, serve

# A card's name tells the provider how to behave.
ORDERS = [
    ("tea", "good", "1 hour"),
    ("tea", "flaky", "1 hour"),
    ("tea", "declined", "1 hour"),
    ("tea", "silent", "2 seconds"),
    ("saffron", "good", "1 hour"),
]
STEPS = """SELECT string_agg(name || '=' || status, ' ' ORDER BY id) FROM asyncpool.jobs
           WHERE task = 'order ' || o.id"""


class Provider:
    def __init__(self, webhook_port: int) -> None:
        self.webhook_port = webhook_port
        self.tried: set[int] = set()
        self.done: set[int] = set()
        self.ledger: dict[int, list[str]] = defaultdict(list)

    def respond(self, path: str, body: Any) -> int:
        key, card, entries = body["key"], body["card"], self.ledger[body["order"]]
        if card == "flaky" and path == "/charge" and key not in self.tried:
            self.tried.add(key)
            return 503
        if card == "declined" and path == "/charge":
            return 402
        if key not in self.done and (path != "/refund" or "charge" in entries):
            self.done.add(key)
            entries.append(path[1:])
        if card != "silent" and path == "/charge":
            post(self.webhook_port, "/paid", {"order": body["order"]})
        return 200


def main() -> None:
    logging.disable()
    provider = Provider(serve(webhook))
    worker = make_worker(serve(provider.respond))

    with psycopg.connect(autocommit=True) as db:
        db.execute(Path(__file__).with_name("schema.sql").read_bytes())
        db.execute("INSERT INTO example_shop.stock VALUES ('tea', 10), ('saffron', 0)")
        thread = Thread(target=worker.run)
        thread.start()
        try:
            for order in ORDERS:
                db.execute("SELECT example_shop.place_order(%s, %s, %s)", order)
            db.execute(
                """SELECT asyncpool.wait(asyncpool.task('order ' || id), raise_error => false)
                   FROM example_shop.orders"""
            )
        finally:
            worker.stop()
            thread.join()

        for number, product, card, state, steps in db.execute(
            f"SELECT id, product, card, state, ({STEPS}) FROM example_shop.orders o ORDER BY id"
        ):
            print(f"{product}, {card} card: {state}; provider: {provider.ledger[number]}")
            print(f"    {steps}")
        for product, available in db.execute("SELECT * FROM example_shop.stock ORDER BY 1"):
            print(f"{product} in stock: {available}")


if __name__ == "__main__":
    main()
