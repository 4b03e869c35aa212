"""Tens of thousands of streams: what they cost, and that listings and look-ups stay narrow."""

import contextlib
import json
import time
import timeit
from functools import partial

import psycopg
import pytest
from confluent_kafka import Consumer
from helpers import kcat, on_terminal, read_until, run, run_weir, wait_until
from http_client import call, ok, sql
from kafka_protocol import Client

from bench.brokers import Broker, cpu_seconds
from bench.bulk_client import BulkClient

COUNT = 50_000
PLAIN = [f"s{index:05}" for index in range(COUNT)]
DOTTED = [f"shop{index:03}.{table}" for index in range(600) for table in ("Orders", "s00007")]
ODD = ["public.s00001", "public.zone", "end.", ".start", "pg_catalog.x", "MixedCase"]
NAMES = sorted([*PLAIN, *DOTTED, *ODD])


@pytest.fixture(scope="module")
def server(shared_weir):
    """Each of the plain streams holds one record."""
    with contextlib.closing(BulkClient(shared_weir.kafka)) as client:
        client.create([*reversed(PLAIN), *DOTTED, *ODD])
        client.append(PLAIN, b'{"n":1}', 0)
    return shared_weir


@pytest.fixture
def ask(server):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        yield lambda text, *values: connection.execute(text, values or None).fetchall()


def table_of(name):
    schema, _, table = name.partition(".")
    if not schema or not table or schema == "pg_catalog":
        return ("public", name)
    return (schema, table + "$1" if name == "public.s00001" else table)


def least_seconds(ask, query):
    return min(timeit.repeat(lambda: ask(query), number=1, repeat=3))


@pytest.fixture(scope="module")
def listing_seconds(server):
    return least_seconds(partial(sql, server), "SELECT sum(bytes) FROM weir_streams")


def test_http_pages_through_every_stream(server):
    listed, after = [], ""
    while (page := ok(server, "GET", f"/v1/streams?limit=20000&after={after}")).get("more"):
        listed += [stream["name"] for stream in page["streams"]]
        after = listed[-1]
    assert listed + [stream["name"] for stream in page["streams"]] == NAMES
    last = ok(server, "GET", "/v1/streams?prefix=s0001&after=s00017&limit=2")
    assert [stream["name"] for stream in last["streams"]] == ["s00018", "s00019"]
    assert "more" not in last
    assert call(server, "GET", "/v1/streams?limit=0")[0] == 400


@pytest.mark.parametrize(("first", "limit"), [("", 3), ("s20000", 10_000), ("s49999x", 2000)])
def test_kafka_pages_from_its_cursor(server, first, limit):
    cursor = {"topic_name": first, "partition_index": 0} if first else None
    with Client(server) as client:
        page = client.call(
            "DescribeTopicPartitions", 0, topics=[], cursor=cursor, response_partition_limit=limit
        )
    rest = [name for name in NAMES if name >= first]
    size = min(limit, 2000)
    assert [topic["name"] for topic in page["topics"]] == rest[:size]
    assert (page["next_cursor"] or {}).get("topic_name") == (rest[size:] or [None])[0]


def test_the_command_lists_a_part(server):
    printed = run_weir(server, "stream", "list", "--prefix", "s0012", "-n", 3, "--json").stdout
    listed = [json.loads(line) for line in printed.splitlines()]
    assert [(one["name"], one["offsets"]) for one in listed] == [(f"s0012{n}", 1) for n in range(3)]


def test_the_catalog_lists_each_stream_once(ask):
    tables = ask("SELECT table_schema, table_name FROM information_schema.tables")
    assert sorted(tables) == sorted(map(table_of, NAMES))
    schemas = [name for (name,) in ask("SELECT nspname FROM pg_namespace")]
    assert sorted(schemas) == sorted({*dict(tables), "pg_catalog", "information_schema"})


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("{} = 's00007'", lambda name: name == "s00007"),
        ("{} = 's00001$1'", lambda name: name == "s00001$1"),
        ("{} IN ('zone', 'end.', 'no')", lambda name: name in ("zone", "end.")),
        ("{} LIKE 's0000%'", lambda name: name.startswith("s0000")),
        ("{} > 's00001' AND {} < 's00003'", lambda name: "s00001" < name < "s00003"),
        ("{} > 's00001!' AND {} <= 's00002'", lambda name: "s00001!" < name <= "s00002"),
        ("{} < 'a'", lambda name: name < "a"),
        ("{} ~ '^(s4999.*)$'", lambda name: name.startswith("s4999")),
        ("{} ~ '^(zonex?)$'", lambda name: name == "zone"),
        ("{} ~ '^(zone|end\\.)$'", lambda name: name in ("zone", "end.")),
        ("{} ~* '^(mixedcase)$'", lambda name: name == "MixedCase"),
    ],
)
def test_a_filter_on_the_name_loses_no_row(ask, condition, holds):
    where = condition.replace("{}", "name")
    assert sorted(ask(f"SELECT name FROM weir_streams WHERE {where}")) == [
        (name,) for name in NAMES if holds(name)
    ]
    where = condition.replace("{}", "table_name")
    tables = ask(f"SELECT table_schema, table_name FROM information_schema.tables WHERE {where}")
    assert sorted(tables) == sorted(table for table in map(table_of, NAMES) if holds(table[1]))


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT offsets FROM weir_streams WHERE name = 's31000'", [(1,)]),
        ("SELECT end_offset FROM weir_partitions WHERE stream = 's31000'", [(1,)]),
        ("SELECT count(*) FROM (SELECT bytes FROM weir_streams LIMIT 5)", [(5,)]),
        ("SELECT name, offsets FROM weir_streams ORDER BY name LIMIT 1", [(".start", 0)]),
        ("SELECT relname FROM pg_class WHERE oid = 's31000'::regclass", [("s31000",)]),
        ("SELECT relname FROM pg_class WHERE relname ~ '^(s31000)$'", [("s31000",)]),
        (
            "SELECT column_name FROM information_schema.columns WHERE table_name = 's31000'",
            [("n",)],
        ),
        ("SELECT count(*) FROM S31000", [(1,)]),
        ("SELECT count(*) FROM mixedcase, SHOP300.orders", [(0,)]),
    ],
)
def test_a_narrow_query_costs_far_less_than_a_listing(ask, listing_seconds, query, rows):
    assert ask(query) == rows
    assert least_seconds(ask, query) < listing_seconds / 2


@pytest.mark.parametrize(
    ("mistyped", "meant"),
    [("s4100x0", "s41000"), ("Orders", "shop000.Orders"), ("shop007.ordrs", "Orders")],
)
def test_a_typo_gets_a_suggestion(ask, mistyped, meant):
    with pytest.raises(psycopg.errors.UndefinedTable) as raised:
        ask(f"FROM {mistyped}")
    assert f'"{meant}"' in raised.value.diag.message_hint


def test_psql_describes_and_the_prompt_completes_one_of_many(server, tmp_path):
    assert b" n " in run("psql", "-X", server.dsn, "-c", r"\d s42000").stdout
    environment = {"HOME": str(tmp_path), "TERM": "dumb"}
    with on_terminal(server, "sql", env=environment) as (_, terminal):
        read_until(terminal, b"weir> ")
        terminal.write(b"SELECT 41 + n AS answer FROM s\t42000 LEFT JOIN shop599.O\tON true;\n")
        assert b" 42\r\n" in read_until(terminal, b"(1 row)")


def test_a_pattern_finds_its_streams_among_many(server):
    settings = {"bootstrap.servers": server.kafka, "group.id": "g", "group.protocol": "consumer"}
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.subscribe(["^.*4999[89]"])

        def assigned():
            consumer.poll(0.01)
            return sorted(one.topic for one in consumer.assignment())

        assert wait_until(assigned) == ["s49998", "s49999"]


def test_streams_take_no_files_and_little_memory_and_survive_restarts(server, start_weir):
    empty_bytes = Broker(start_weir(), 0).resident_bytes()
    for offset, end in enumerate((server.kill, server.stop), start=1):
        end()
        server.start()
        if end == server.stop:
            assert Broker(server, 0).resident_bytes() - empty_bytes < 1024 * len(NAMES)
        with contextlib.closing(BulkClient(server.kafka)) as client:
            # A batch that is sent again keeps its offset, so its producer has been remembered.
            client.append(PLAIN[::7], b'{"n":1}', offset - 1)
            client.append(PLAIN[::7], b'{"n":2}', offset)
        assert sum(path.is_file() for path in server.data_dir.rglob("*")) < 50
    assert kcat(server, "-C", "-t", "s00014", "-e") == b'{"n":1}\n{"n":2}\n{"n":2}\n'

    def is_idle():
        before = cpu_seconds(server.process.pid)
        time.sleep(0.6)
        return cpu_seconds(server.process.pid) - before < 0.005

    wait_until(is_idle, timeout=90)
