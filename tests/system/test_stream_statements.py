"""DROP STREAM, UNDROP STREAM and the system tables. See also tests/sql/weir."""

import datetime

import psycopg
import pytest
from helpers import create_stream, delete_stream, list_streams
from psycopg import errors
from stored import Writer, commit_offsets, create, held, sql


def states(server, name):
    query = "SELECT state FROM weir_streams WHERE name = %s ORDER BY state"
    return [state for [state] in sql(server, query, [name])]


@pytest.mark.parametrize("prepare", [False, True], ids=["simple", "extended"])
def test_a_dropped_stream_comes_back_with_its_records_configs_and_offsets(weir, prepare):
    create(weir, "shop.orders", 2, retention_ms=86_400_000)
    records = Writer(weir).send("shop.orders", {"n": 1}, {"n": 2}, partition=1)
    commit_offsets(weir, "billing", "shop.orders", {1: 1})
    described = sql(weir, "FROM weir_streams")
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        for _ in range(2):
            dropped = session.execute("DROP STREAM shop.orders", prepare=prepare)
            assert dropped.statusmessage == "DROP STREAM"
            assert list_streams(weir) == {}
            with pytest.raises(errors.UndefinedTable):
                session.execute('FROM "shop.orders"')
            with pytest.raises(errors.UndefinedTable, match="has been dropped"):
                session.execute("DROP STREAM shop.orders", prepare=prepare)
            restored = session.execute("UNDROP STREAM shop.orders", prepare=prepare)
            assert restored.statusmessage == "UNDROP STREAM"
    assert held(weir, "shop.orders") == records
    assert sql(weir, "FROM weir_streams") == described
    assert sql(weir, "SELECT partition, committed_offset, lag FROM weir_groups") == [(1, 1, 1)]


def test_a_stream_deleted_by_a_kafka_client_is_listed_and_restored_after_a_crash(weir):
    records = Writer(weir).send("events", "one")
    delete_stream(weir, "events")
    weir.kill()
    weir.start()
    [(age, grace)] = sql(weir, "SELECT now() - dropped_at, purge_at - dropped_at FROM weir_streams")
    assert datetime.timedelta(0) <= age < datetime.timedelta(minutes=5)
    assert grace == datetime.timedelta(days=1)
    sql(weir, "UNDROP STREAM events")
    assert held(weir, "events") == records


def test_a_name_that_was_taken_again_is_freed_by_purging_the_newcomer(shared_weir):
    records = Writer(shared_weir).send("reused", "precious")
    sql(shared_weir, "DROP STREAM reused")
    Writer(shared_weir).send("reused", "by a producer that was still running")
    assert states(shared_weir, "reused") == ["dropped", "live"]
    with pytest.raises(errors.DuplicateTable):
        sql(shared_weir, "UNDROP STREAM reused")
    sql(shared_weir, "DROP STREAM reused PURGE; UNDROP STREAM reused")
    assert held(shared_weir, "reused") == records


def test_purge_also_takes_a_stream_that_is_already_dropped(shared_weir):
    create_stream(shared_weir, "twice")
    sql(shared_weir, "DROP STREAM twice; DROP STREAM IF EXISTS twice")
    assert states(shared_weir, "twice") == ["dropped"]
    sql(shared_weir, "DROP STREAM twice PURGE")
    assert states(shared_weir, "twice") == []
    with pytest.raises(errors.UndefinedTable):
        sql(shared_weir, "UNDROP STREAM twice")


def test_purge_stream_takes_the_dropped_one_of_two_namesakes(shared_weir):
    Writer(shared_weir).send("pair", "old")
    sql(shared_weir, "DROP STREAM pair")
    records = Writer(shared_weir).send("pair", "new")
    assert sql(shared_weir, "PURGE STREAM pair") == "PURGE STREAM"
    with pytest.raises(errors.UndefinedTable, match="no dropped stream"):
        sql(shared_weir, "PURGE STREAM pair")
    assert states(shared_weir, "pair") == ["live"] and held(shared_weir, "pair") == records


def test_a_purge_never_passes_to_a_stream_with_a_similar_name(weir):
    for name in ("x", "public.x", "Ord", "ord"):
        create_stream(weir, name)
    sql(weir, "DROP STREAM x; DROP STREAM x PURGE")
    sql(weir, "DROP STREAM IF EXISTS Ord PURGE; DROP STREAM IF EXISTS Ord PURGE")
    assert sql(weir, "SELECT name, state FROM weir_streams") == [
        ("ord", "live"),
        ("public.x", "live"),
    ]


def test_if_exists_sends_a_notice(shared_weir):
    notices = []
    with psycopg.connect(shared_weir.dsn, autocommit=True) as session:
        session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        session.execute("DROP STREAM IF EXISTS absent")
    assert notices == ['stream "absent" does not exist, skipping']


def test_each_spelling_drops_exactly_the_stream_that_it_names(weir):
    long = "n" * 249
    names = ["x", "public.x", "Case", "case", "a.b.c", "a-b", "pg_catalog.y", "weir_streams", long]
    for name in names:
        create_stream(weir, name)
    for spelling, name in [
        ("x", "x"),
        ("public.x", "x"),
        ("x$1", "public.x"),
        ("'public.x'", "public.x"),
        ("Case", "Case"),
        ("CASE", "case"),
        ('a."b.c"', "a.b.c"),
        ('weir.A."b.c"', "a.b.c"),
        ('"a.b.c"', "a.b.c"),
        ('"a-b"', "a-b"),
        ('"pg_catalog.y"', "pg_catalog.y"),
        ("public.weir_streams", "weir_streams"),
        (long, long),
    ]:
        sql(weir, f"DROP STREAM {spelling}")
        assert sql(weir, "SELECT name FROM weir_streams WHERE state = 'dropped'") == [(name,)]
        sql(weir, f"UNDROP STREAM '{name}'")
    assert sql(weir, "SELECT count(*) FROM public.weir_streams") == [(0,)]
    sql(weir, 'SET search_path = a; DROP STREAM "b.c"')
    for _ in range(2):
        sql(weir, 'DROP STREAM IF EXISTS "Case", x$1 PURGE')
    assert set(list_streams(weir)) == set(names) - {"a.b.c", "Case", "public.x"}


def test_the_implicit_transaction_of_a_driver_gets_advice(shared_weir):
    create_stream(shared_weir, "guarded")
    with (
        psycopg.connect(shared_weir.dsn) as session,
        pytest.raises(errors.ActiveSqlTransaction, match="(?s)transaction block.*autocommit"),
    ):
        session.execute("DROP STREAM guarded")
    assert states(shared_weir, "guarded") == ["live"]


def test_weir_streams_shows_policy_retention_and_size(shared_weir):
    configs = {"cleanup.policy": "compact,delete", "retention.ms": "90000000"}
    create(shared_weir, "sized", 3, **configs, retention_bytes=10**9)
    Writer(shared_weir).write("sized", *((f"{n}", "x" * 1000) for n in range(50)))
    columns = "partitions, offsets, bytes // 10000, cleanup_policy, retention, retention_bytes"
    assert sql(
        shared_weir, f"SELECT {columns}, configs FROM weir_streams WHERE name = 'sized'"
    ) == [
        (3, 50, 5, "compact,delete", datetime.timedelta(hours=25), 10**9)
        + (configs | {"retention.bytes": "1000000000"},)
    ]


def test_an_empty_policy_is_shown_as_such(shared_weir):
    create(shared_weir, "bare", cleanup_policy="", retention_ms=1)
    query = "SELECT cleanup_policy, retention FROM weir_streams WHERE name = 'bare'"
    assert sql(shared_weir, query) == [("", None)]


def test_system_tables_hold_more_rows_than_one_chunk_or_one_call(weir):
    for name, partitions in [("a", 5000), ("b", 1), ("c", 3000)]:
        create_stream(weir, name, partitions)
    Writer(weir).send("c", "one", "two", partition=2999)
    assert sql(weir, "SELECT name, offsets FROM weir_streams") == [("a", 0), ("b", 0), ("c", 2)]
    summary = "count(*), arg_max(stream || partition, end_offset)"
    assert sql(weir, f"SELECT {summary} FROM weir_partitions") == [(8001, "c2999")]
