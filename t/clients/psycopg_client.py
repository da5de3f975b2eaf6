"""Uses asyncpool through psycopg 3, and prints what it saw as JSON.

Usage: psycopg_client.py URL DIRECT_URL

The first may lead to a pooler; LISTEN goes through the second.  psycopg sends
strings untyped, and integers as the smallest type that holds them.
"""

import json
import sys
from datetime import timedelta

import psycopg
from psycopg.types.json import Jsonb

url, direct_url = sys.argv[1:]
# A pooler in transaction mode may not keep prepared statements.
db = psycopg.connect(url, autocommit=True, prepare_threshold=None)


def value(query, *params):
    return db.execute(query, params).fetchone()[0]


def failure(query, *params):
    try:
        db.execute(query, params)
    except psycopg.Error as error:
        return error.diag
    raise AssertionError(f"no error from {query}")


def spawn(command):
    return value("SELECT asyncpool.spawn(%s)", command)


def result(job):
    return value("SELECT asyncpool.result_json(%s)", job)


def transactions():
    insert = "SELECT asyncpool.schedule('INSERT INTO sink VALUES ($1)', args => %s)"
    with db.transaction(force_rollback=True):
        value(insert, "rolled back")
    with db.transaction():
        job = value(insert, "committed")
    value("SELECT asyncpool.wait(%s)", job)
    return value("SELECT array_agg(note) FROM sink")


def json_arguments():
    return result(
        value(
            "SELECT asyncpool.schedule(%s, args_json => %s)",
            "SELECT $1 + 1 AS number, upper($2) AS text, $3::date + 1 AS day, $4::int AS nothing",
            Jsonb([41, "it's", "2024-02-28", None]),
        )
    )


def row_arguments():
    return result(
        value(
            "SELECT asyncpool.spawn(%s, args => ROW(%s::int, %s::bytea))",
            "SELECT $1 * 2 AS number, encode($2, 'hex') AS bytes",
            21,
            b"\x00\xff",
        )
    )


def options():
    job = value(
        "SELECT asyncpool.schedule(%s, name => %s, priority => %s, timeout => %s,"
        " depends_on => %s, settings => %s, pool => %s)",
        "SELECT asyncpool.current_priority() AS priority, current_setting('work_mem') AS work_mem",
        "with options",
        7,
        timedelta(minutes=5),
        [],
        Jsonb({"work_mem": "9MB"}),
        None,
    )
    return result(job)


def ids():
    jobs = [value("SELECT asyncpool.schedule('SELECT 1')"), spawn("SELECT 2")]
    forms = [jobs[0], str(jobs[1]), jobs, jobs[:1], []]
    return [value("SELECT asyncpool.wait(%s)", form) for form in forms]


def control():
    job = value("SELECT asyncpool.schedule('SELECT 1', run_at => %s)", "2999-01-01")
    return [
        value("SELECT asyncpool.wait(%s, timeout => %s)", job, "10 ms"),
        value("SELECT asyncpool.prioritize(%s, %s)", job, 5),
        value("SELECT asyncpool.cancel(%s)", [job]),
        value("SELECT asyncpool.status(%s)", job),
        value("SELECT asyncpool.remove(%s)", job),
    ]


def graph():
    jobs = dict(
        db.execute(
            "SELECT * FROM asyncpool.schedule_graph(%s)",
            [
                Jsonb(
                    [
                        {"name": "a", "command": "SELECT $1::int AS n", "args": [20]},
                        {
                            "name": "b",
                            "depends_on": ["a"],
                            "command": "SELECT n + 1 AS n "
                            "FROM asyncpool.result(asyncpool.dependency('a')) AS (n int)",
                        },
                    ]
                )
            ],
        )
    )
    db.execute("CALL asyncpool.watch(%s)", [list(jobs.values())])
    return value("SELECT * FROM asyncpool.result(%s) AS (n int)", jobs["b"])


def errors():
    job = spawn("DO $$BEGIN RAISE 'no stock' USING ERRCODE = 'ZZ001', HINT = 'Reorder.'; END$$")
    raised = failure("SELECT asyncpool.wait(%s)", job)
    with db.transaction(force_rollback=True):
        in_block = failure("CALL asyncpool.watch(%s)", job)
    return [raised.sqlstate, raised.message_primary, raised.message_hint, in_block.sqlstate]


def notifications():
    with psycopg.connect(direct_url, autocommit=True) as listener:
        listener.execute("LISTEN job_done")
        received = listener.notifies()
        statuses = []
        for command in "SELECT 1", "SELECT 1/0":
            job = value("SELECT asyncpool.schedule(%s, notify => %s)", command, "job_done")
            payload = json.loads(next(received).payload)
            statuses.append(payload["status"] if payload["id"] == job else payload)
        received.close()
        return statuses


cases = (
    transactions,
    json_arguments,
    row_arguments,
    options,
    ids,
    control,
    graph,
    errors,
    notifications,
)
print(json.dumps({case.__name__: case() for case in cases}))
