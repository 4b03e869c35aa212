"""Plain views and schemas."""

import psycopg
import pytest
from confluent_kafka import KafkaException
from helpers import create_stream, list_streams
from psycopg import errors
from stored import Writer, sql


def test_a_view_follows_its_streams_and_survives_a_crash(weir):
    writer = Writer(weir)
    writer.send("orders", {"n": 7}, {"n": 2})
    sql(weir, "CREATE VIEW halves (half) AS SELECT n / 2, _offset FROM orders -- in whole numbers")
    sql(weir, "CREATE VIEW report.total AS SELECT sum(half) FROM halves")
    weir.kill()
    weir.start()
    writer.send("orders", {"n": 100})
    assert sql(weir, "SELECT half, _offset FROM Halves") == [(3, 0), (1, 1), (50, 2)]
    assert sql(weir, "SELECT sum FROM report.total") == [(54,)]
    sql(weir, "CREATE OR REPLACE VIEW halves AS SELECT 1 AS half")
    assert sql(weir, "FROM report.total") == [(1,)]
    listing = (
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'VIEW'"
    )
    assert {("public", "halves"), ("report", "total")} <= set(sql(weir, listing))


def test_a_view_means_the_same_to_every_reader(weir):
    writer = Writer(weir)
    writer.send("items", {"place": "public"})
    writer.send("shop.items", {"place": "shop"})
    sql(weir, "CREATE VIEW shop.outside AS FROM items")
    sql(
        weir,
        "SET search_path = shop; CREATE VIEW public.inside AS SELECT place FROM history(items)",
    )
    for before in "", "SET search_path = shop, public;":
        with psycopg.connect(weir.dsn) as session:
            session.execute(before)
            query = "WITH items AS (SELECT 'with') FROM shop.outside, public.inside"
            assert session.execute(query).fetchall() == [("public", "shop")]


def test_a_view_whose_stream_is_gone_fails_alone_until_it_is_back(weir):
    Writer(weir).send("events", {"n": 1})
    sql(weir, "CREATE VIEW v AS FROM events; CREATE VIEW fine AS SELECT 1 AS one")
    sql(weir, "DROP STREAM events")
    with pytest.raises(errors.UndefinedTable, match="events"):
        sql(weir, "FROM v")
    listing = "SELECT column_name FROM information_schema.columns WHERE table_schema = 'public'"
    assert sql(weir, listing) == [("one",)]
    sql(weir, "UNDROP STREAM events")
    assert sql(weir, "FROM v") == [(1,)]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("CREATE VIEW v AS FROM missing", errors.UndefinedTable),
        ("CREATE VIEW v AS SELECT 1 AS a, 2 AS a", errors.DuplicateColumn),
        ("CREATE VIEW v (a, b) AS SELECT 1", errors.SyntaxError),
        ("CREATE VIEW v AS EXPLAIN SELECT 1", errors.SyntaxError),
        ("CREATE VIEW v AS FROM read_text('README.md')", errors.InsufficientPrivilege),
        ("CREATE VIEW first AS SELECT 2", errors.DuplicateTable),
        ("CREATE STREAM first (n INT)", errors.DuplicateTable),
        ("CREATE OR REPLACE VIEW first AS FROM second", psycopg.ProgrammingError),
        ("DROP VIEW first, missing", errors.UndefinedTable),
    ],
)
def test_a_refused_statement_changes_no_view(shared_weir, statement, error):
    sql(shared_weir, "CREATE VIEW IF NOT EXISTS first AS SELECT 1 AS n")
    sql(shared_weir, "CREATE VIEW IF NOT EXISTS second AS FROM first")
    with pytest.raises(error):
        sql(shared_weir, statement)
    assert sql(shared_weir, "FROM second") == [(1,)]
    with pytest.raises(errors.UndefinedTable):
        sql(shared_weir, "FROM v")


def test_no_stream_can_hide_behind_a_view(shared_weir):
    sql(shared_weir, "CREATE STREAM taken; ")
    sql(shared_weir, "DROP STREAM taken")
    sql(shared_weir, "CREATE VIEW taken AS SELECT 1")
    with pytest.raises(KafkaException, match="view"):
        create_stream(shared_weir, "taken")
    with pytest.raises(errors.InvalidName, match="view"):
        sql(shared_weir, "UNDROP STREAM taken")


def test_a_rollback_puts_views_and_schemas_back(shared_weir):
    sql(shared_weir, "CREATE VIEW kept AS SELECT 'old'")
    with psycopg.connect(shared_weir.dsn) as session:
        session.execute("CREATE SCHEMA passing")
        session.execute("CREATE OR REPLACE VIEW kept AS SELECT 'new'")
        session.execute("DROP VIEW kept")
        session.rollback()
    assert sql(shared_weir, "FROM kept") == [("old",)]
    assert sql(shared_weir, "FROM pg_namespace WHERE nspname = 'passing'") == []


def test_a_schema_stays_while_empty_and_drops_its_streams_only_when_told(weir):
    sql(weir, "CREATE SCHEMA shop")
    weir.kill()
    weir.start()
    with pytest.raises(errors.DuplicateSchema):
        sql(weir, "CREATE SCHEMA Shop")
    sql(weir, "SET search_path = shop; CREATE STREAM orders (n INT); CREATE VIEW v AS FROM orders")
    assert list(list_streams(weir)) == ["shop.orders"]
    with pytest.raises(errors.DependentObjectsStillExist):
        sql(weir, "DROP SCHEMA shop")
    sql(weir, "DROP SCHEMA shop CASCADE")
    assert sql(weir, "FROM pg_namespace WHERE nspname = 'shop'") == []
    assert sql(weir, "SELECT name, state FROM weir_streams") == [("shop.orders", "dropped")]


def test_views_that_multiply_are_refused_before_they_take_long(weir):
    sql(weir, "CREATE VIEW v0 AS SELECT 1 AS n")
    for level in 1, 2:
        sql(weir, f"CREATE VIEW v{level} AS " + " UNION ALL ".join([f"FROM v{level - 1}"] * 20))
    with pytest.raises(psycopg.Error, match="over 5000 times"):
        sql(weir, " UNION ALL ".join(["FROM v2"] * 100))
