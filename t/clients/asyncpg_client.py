"""Uses asyncpool through asyncpg, and prints what it saw as JSON.

Usage: asyncpg_client.py URL DIRECT_URL

The first may lead to a pooler; LISTEN goes through the second.  asyncpg asks
the server for each parameter's type, and accepts only a value of that type.
Where a function takes several, the server answers "text" unless there is a cast.
"""

import asyncio
import json
import sys
from datetime import datetime, timedelta, timezone

import asyncpg

url, direct_url = sys.argv[1:]


async def failure(db, query, *params):
    try:
        await db.execute(query, *params)
    except asyncpg.PostgresError as error:
        return error
    raise AssertionError(f"no error from {query}")


async def spawn(db, command):
    return await db.fetchval("SELECT asyncpool.spawn($1)", command)


async def result(db, job):
    return json.loads(await db.fetchval("SELECT asyncpool.result_json($1)", job))


async def transactions(db):
    insert = "SELECT asyncpool.schedule('INSERT INTO sink VALUES ($1)', args => $1)"
    undone = db.transaction()
    await undone.start()
    await db.fetchval(insert, "rolled back")
    await undone.rollback()
    async with db.transaction():
        job = await db.fetchval(insert, "committed")
    await db.fetchval("SELECT asyncpool.wait($1::bigint)", job)
    return await db.fetchval("SELECT array_agg(note) FROM sink")


async def json_arguments(db):
    return await result(
        db,
        await db.fetchval(
            "SELECT asyncpool.schedule($1, args_json => $2)",
            "SELECT $1 + 1 AS number, upper($2) AS text, $3::date + 1 AS day, $4::int AS nothing",
            json.dumps([41, "it's", "2024-02-28", None]),
        ),
    )


async def row_arguments(db):
    return await result(
        db,
        await db.fetchval(
            "SELECT asyncpool.spawn($1, args => ROW($2::int, $3::bytea))",
            "SELECT $1 * 2 AS number, encode($2, 'hex') AS bytes",
            21,
            b"\x00\xff",
        ),
    )


async def options(db):
    job = await db.fetchval(
        "SELECT asyncpool.schedule($1, name => $2, priority => $3, timeout => $4,"
        " settings => $5, pool => $6)",
        "SELECT asyncpool.current_priority() AS priority, current_setting('work_mem') AS work_mem",
        "with options",
        7,
        timedelta(minutes=5),
        json.dumps({"work_mem": "9MB"}),
        None,
    )
    return await result(db, job)


async def ids(db):
    jobs = [await db.fetchval("SELECT asyncpool.schedule('SELECT 1')"), await spawn(db, "SELECT 2")]
    forms = [
        ("$1::bigint", jobs[0]),
        ("$1", str(jobs[1])),
        ("$1::bigint[]", jobs),
        ("$1::bigint[]", jobs[:1]),
        ("$1::bigint[]", []),
    ]
    return [await db.fetchval(f"SELECT asyncpool.wait({place})", form) for place, form in forms]


async def control(db):
    job = await db.fetchval(
        "SELECT asyncpool.schedule('SELECT 1', run_at => $1)",
        datetime(2999, 1, 1, tzinfo=timezone.utc),
    )
    return [
        await db.fetchval(
            "SELECT asyncpool.wait($1::bigint, timeout => $2)", job, timedelta(milliseconds=10)
        ),
        await db.fetchval("SELECT asyncpool.prioritize($1::bigint, $2)", job, 5),
        await db.fetchval("SELECT asyncpool.cancel($1::bigint[])", [job]),
        await db.fetchval("SELECT asyncpool.status($1)", job),
        await db.fetchval("SELECT asyncpool.remove($1::bigint)", job),
    ]


async def graph(db):
    jobs = dict(
        await db.fetch(
            "SELECT * FROM asyncpool.schedule_graph($1)",
            json.dumps(
                [
                    {"name": "a", "command": "SELECT $1::int AS n", "args": [20]},
                    {
                        "name": "b",
                        "depends_on": ["a"],
                        "command": "SELECT n + 1 AS n "
                        "FROM asyncpool.result(asyncpool.dependency('a')) AS (n int)",
                    },
                ]
            ),
        )
    )
    await db.execute("CALL asyncpool.watch($1::bigint[])", list(jobs.values()))
    return await db.fetchval("SELECT * FROM asyncpool.result($1) AS (n int)", jobs["b"])


async def errors(db):
    job = await spawn(
        db, "DO $$BEGIN RAISE 'no stock' USING ERRCODE = 'ZZ001', HINT = 'Reorder.'; END$$"
    )
    raised = await failure(db, "SELECT asyncpool.wait($1::bigint)", job)
    async with db.transaction():
        in_block = await failure(db, "CALL asyncpool.watch($1::bigint)", job)
    return [raised.sqlstate, raised.message, raised.hint, in_block.sqlstate]


async def notifications(db):
    listener = await asyncpg.connect(direct_url)
    received = asyncio.Queue()
    await listener.add_listener("job_done", lambda *event: received.put_nowait(event[-1]))
    statuses = []
    for command in "SELECT 1", "SELECT 1/0":
        job = await db.fetchval("SELECT asyncpool.schedule($1, notify => $2)", command, "job_done")
        payload = json.loads(await received.get())
        statuses.append(payload["status"] if payload["id"] == job else payload)
    await listener.close()
    return statuses


async def main():
    # A pooler in transaction mode may not keep prepared statements.
    db = await asyncpg.connect(url, statement_cache_size=0)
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
    print(json.dumps({case.__name__: await case(db) for case in cases}))
    await db.close()


asyncio.run(main())
