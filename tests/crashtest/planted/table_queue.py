"""A queue in a PostgreSQL table, whose moves are functions. With PLANT=delete-on-take it loses jobs."""

import os
import sys
import time
from urllib.request import urlopen

import psycopg

TAKE = (
    "DELETE FROM jobs"
    if os.environ.get("PLANT") == "delete-on-take"
    else "UPDATE jobs SET due = clock_timestamp() + interval '1 s'"
)
SCHEMA = f"""
CREATE TABLE jobs (name text PRIMARY KEY, due timestamptz DEFAULT now());
CREATE FUNCTION take() RETURNS SETOF text LANGUAGE sql AS $$
  {TAKE} WHERE name = (SELECT name FROM jobs WHERE due <= now() LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING name $$;
CREATE FUNCTION finish(text) RETURNS void LANGUAGE sql AS $$ DELETE FROM jobs WHERE name = $1 $$;
"""

with psycopg.connect(os.environ["QUEUESPEC_STORE_URL"], autocommit=True) as store:
    match sys.argv[1:]:
        case ["migrate"]:
            store.execute(SCHEMA)
        case ["add", job]:
            store.execute("INSERT INTO jobs VALUES (%s)", [job])
        case ["work"]:
            while True:
                for (job,) in store.execute("SELECT take()"):
                    urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read()
                    with store.transaction():
                        store.execute("SELECT finish(%s)", [job])
                time.sleep(0.1)
