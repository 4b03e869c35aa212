"""The catalog: what it says of streams and views, and how little it reads to say so."""

from pathlib import Path

import psycopg
import pytest
import sqlalchemy
from confluent_kafka.admin import NewTopic
from helpers import admin_client, run
from tables import Tables
from test_postgres_clients import with_asyncpg

SEARCH_PATH = """
    SELECT CASE WHEN trim(entries[n]) = '"$user"' THEN user ELSE trim(entries[n]) END
    FROM generate_series(
        array_lower(string_to_array(current_setting('search_path'), ','), 1),
        array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS n,
      string_to_array(current_setting('search_path'), ',') entries"""


def dashboard_columns(table):
    """Finds a table's columns by the functions that Grafana's query builder relies on."""
    return f"""
        SELECT quote_ident(column_name), data_type FROM information_schema.columns
        WHERE CASE WHEN array_length(parse_ident('{table}'), 1) = 2
          THEN quote_ident(table_schema) = (parse_ident('{table}'))[1]
            AND quote_ident(table_name) = (parse_ident('{table}'))[2]
          ELSE quote_ident(table_name) = '{table}' AND quote_ident(table_schema) IN ({SEARCH_PATH})
        END ORDER BY ordinal_position"""


@pytest.fixture(scope="module")
def filled_weir(shared_weir):
    with Tables(shared_weir) as db:
        db.send("orders", {"id": 1, "Tags": ["a"], "ship": {"to": "NL"}})
        db.send("shop.orders", {"total": 1.5})
        db.send("shop.Mixed-Case", {"n": 1})
        db.session.execute("CREATE VIEW shop.totals (paid) AS SELECT total FROM shop.orders")
    return shared_weir


@pytest.fixture
def db(filled_weir):
    with Tables(filled_weir) as opened:
        yield opened


def test_a_dashboard_finds_tables_and_columns(db):
    assert db.rows(dashboard_columns("orders")) == [
        ("id", "bigint"),
        ('"Tags"', "ARRAY"),
        ("ship", "json"),
    ]
    assert db.rows(dashboard_columns("shop.totals")) == [("paid", "double precision")]
    assert db.column("SELECT current_setting('server_version_num')::int / 100") == [1800]
    assert db.rows("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'") == []


def test_names_and_visibility_follow_the_search_path(db):
    listing = """
        SELECT oid::regclass::text, pg_table_is_visible(oid) FROM pg_class
        WHERE relnamespace IN ('public'::regnamespace, 'shop'::regnamespace) ORDER BY 1"""
    assert db.rows(listing) == [
        ("orders", True),
        ('shop."Mixed-Case"', False),
        ("shop.orders", False),
        ("shop.totals", False),
    ]
    [shop_orders] = db.column("SELECT 'weir.SHOP.Orders'::regclass::oid")
    db.session.execute("SET search_path = shop, absent, public")
    assert db.rows(listing) == [
        ('"Mixed-Case"', True),
        ("orders", True),
        ("public.orders", False),
        ("totals", True),
    ]
    assert db.rows("SELECT to_regclass('orders')::oid, current_schemas(true)") == [
        (shop_orders, ["pg_catalog", "shop", "public"])
    ]


def test_views_and_settings_are_listed(db):
    text = " SELECT total FROM shop.orders;"
    assert db.rows("SELECT viewname, definition FROM pg_views WHERE schemaname = 'shop'") == [
        ("totals", text)
    ]
    assert db.rows("SELECT pg_get_viewdef('shop.totals'), pg_get_viewdef('orders')") == [
        (text, None)
    ]
    db.session.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert db.rows("SELECT setting, boot_val FROM pg_settings WHERE name = 'TimeZone'") == [
        ("Asia/Tokyo", "UTC")
    ]
    assert db.column("SELECT catcode FROM pg_get_keywords() WHERE word = 'select'") == ["R"]
    assert db.rows("SELECT n, x FROM information_schema._pg_expandarray(ARRAY[7, 8])") == [
        (1, 7),
        (2, 8),
    ]
    assert db.column("SELECT DISTINCT prokind FROM pg_proc WHERE proname = 'sum'") == ["a"]
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        db.rows("SELECT set_config('TimeZone', 'UTC', false)")


def test_every_table_of_the_catalog_has_the_columns_that_it_lists(db):
    listed = db.rows("""
        SELECT c.oid::regclass::text, array_agg(attname ORDER BY attnum),
          array_agg(atttypid ORDER BY attnum)
        FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid GROUP BY c.oid""")
    assert len(listed) > 50
    for table, names, types in listed:
        columns = db.session.execute(f"SELECT * FROM {table} LIMIT 1").description
        assert [(column.name, column.type_code) for column in columns] == [
            *zip(names, types, strict=True)
        ]


def test_clients_read_only_the_stream_that_they_describe(weir):
    size = 4_000_000
    admin = admin_client(weir)
    for made in admin.create_topics([NewTopic(f"idle{n}", 1) for n in range(2000)]).values():
        made.result(60)
    with Tables(weir) as db:
        for name in ["before", "wanted", "after"]:
            padding = "" if name == "wanted" else "x" * (size // 40)
            db.send(name, *({"n": n, "padding": padding} for n in range(40)))
    weir.restart()

    def bytes_read():
        return int(Path(f"/proc/{weir.process.pid}/io").read_text().split()[1])

    with Tables(weir) as db:
        assert db.column("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [2003]
        before = bytes_read()
        assert b"padding" in run("psql", "-X", weir.dsn, "-c", r"\dt", "-c", r"\d+ wanted").stdout
        engine = sqlalchemy.create_engine(weir.dsn.replace(":", "+psycopg:", 1))
        table = sqlalchemy.Table("wanted", sqlalchemy.MetaData(), autoload_with=engine)
        engine.dispose()
        assert table.columns.keys() == ["n", "padding"]
        with_asyncpg(weir, lambda connection: connection.fetch("SELECT $1::int8[]", [1]))
        assert len(db.rows(dashboard_columns("wanted"))) == 2
        joined = """
            SELECT attname FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid
              JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON a.atttypid = t.oid
              LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
            WHERE nspname LIKE %s AND relname LIKE %s ORDER BY attnum"""
        assert db.column(joined, ["pub%", "w_nted"]) == ["n", "padding"]
        assert bytes_read() - before < size / 2
        assert db.column("SELECT count(*) FROM pg_attribute WHERE attname = 'padding'") == [3]
        assert bytes_read() - before > size
