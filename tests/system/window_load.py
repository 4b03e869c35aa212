"""Feeds windows through Kafka, and notes what the server holds meanwhile."""

import re
from dataclasses import dataclass
from pathlib import Path

import psycopg
from helpers import kcat

FIRST_MILLISECOND = 1_600_000_000_000

SCHEMA = """
CREATE STREAM readings (n bigint, sensor int, ts timestamptz);
CREATE WINDOW last_rows ON readings ROWS 10000 SLIDE 1;
CREATE WINDOW last_time ON readings RANGE INTERVAL '10 seconds' SLIDE INTERVAL '1 second' BY ts;
CREATE TABLE slides (id int PRIMARY KEY, made bigint);
INSERT INTO slides VALUES (1, 0);
CREATE FUNCTION count_slide() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN UPDATE slides SET made = made + 1 WHERE id = 1; RETURN NULL; END $$;
CREATE TRIGGER count_slide AFTER SLIDE ON last_time EXECUTE FUNCTION count_slide()
"""


@dataclass
class Sample:
    events: int
    resident_bytes: int
    state_bytes: int


def extent(connection, window):
    while True:
        try:
            return connection.execute(f"SELECT count(*), min(n), max(n) FROM {window}").fetchone()
        except psycopg.errors.QueryCanceled:
            continue


def resident_while_sliding(server, events, parts):
    """Sends an event a millisecond apart, and checks both windows after each part."""
    samples = []
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        connection.execute(SCHEMA)
        size = events // parts
        for end in range(size, events + 1, size):
            lines = (
                f'{{"n":{n},"sensor":{n % 97},"ts":{FIRST_MILLISECOND + n}}}'
                for n in range(end - size, end)
            )
            kcat(server, "-P", "-t", "readings", input="\n".join(lines).encode())
            assert extent(connection, "last_rows") == (10_000, end - 10_000, end - 1)
            assert extent(connection, "last_time") == (10_000, end - 11_000, end - 1_001)
            assert connection.execute("SELECT made FROM slides").fetchone() == (end // 1000 - 1,)
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            resident = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024
            (state,) = connection.execute("SELECT sum(resident_bytes) FROM weir_tables").fetchone()
            samples.append(Sample(end, resident, int(state)))
    return samples
