"""A worker for t/530_workers.pl; worker.js is its twin.

Usage: worker.py URL HANDLER OPTIONS

The payload of a job tells the one handler what to do.
"""

import json
import os
import signal
import sys
import time

from asyncpool import NoRetry, Snooze, Worker

worker = Worker(sys.argv[1], **json.loads(sys.argv[3]))


def say(job, what):
    os.write(1, f"{what} {job.id}\n".encode())


@worker.handle(sys.argv[2])
def obey(job):
    orders = job.payload
    if orders.get("write"):
        job.transaction().execute("INSERT INTO effect VALUES (%s, %s)", (job.id, os.getpid()))
    say(job, "started")
    if "until" in orders and job.attempt == 1:
        while not os.path.exists(orders["until"]):
            if not orders.get("deaf") and job.canceled.is_set():
                say(job, "canceled")
                break
            time.sleep(0.02)
    match orders.get("then"):
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "throw":
            raise ValueError("bad luck")
        case "refuse":
            raise NoRetry("never")
        case "snooze":
            raise Snooze(3600)
        case "garble":
            return "\0"
    return orders.get("result")


worker.run()
