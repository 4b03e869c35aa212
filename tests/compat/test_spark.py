"""Spark reads streams through the Iceberg catalog as SQL does."""

import sys
import time

import pytest
from helpers import run_weir
from iceberg_tables import HIGH_VALUES, catalog_of, fill_with_every_type, in_order, selected
from stored import Writer, create, sql

from tools.peers import spark_packages
from tools.server import Weir


@pytest.fixture(scope="module")
def weir(tmp_path_factory):
    server = Weir(tmp_path_factory.mktemp("weir"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def spark(weir, tmp_path_factory):
    settings = {
        "spark.sql.catalog.weir": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.weir.type": "rest",
        "spark.sql.catalog.weir.uri": f"{weir.http}/iceberg",
        "spark.sql.catalog.weir.cache-enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.ui.enabled": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(spark_packages())
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # PySpark gives instants in the process's own zone.
        patch.setenv("TZ", "UTC")
        time.tzset()
        from pyspark.sql import SparkSession

        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session
    time.tzset()


def rows_of(frame):
    return in_order(row.asDict(recursive=True) for row in frame.collect())


def check(spark, weir, stream, rows, where="true"):
    found = rows_of(spark.sql(f"SELECT * FROM weir.public.{stream} WHERE {where}"))
    assert found == selected(weir, stream, where), where
    assert len(found) == rows


def test_every_type_reads_as_in_sql_with_any_filter(spark, weir):
    fill_with_every_type(weir, "typed")
    sql(weir, "INSERT INTO typed (id, words) VALUES (5, NULL)")
    check(spark, weir, "typed", 5)
    # Without nested columns Spark takes its vectorised reader.
    flat = spark.table("weir.public.typed").drop("span", "numbers", "place", "counts", "lines")
    assert rows_of(flat) == [{k: row[k] for k in flat.columns} for row in selected(weir, "typed")]
    for column, value in HIGH_VALUES.items():
        if column != "id":
            literal = f"'{value}'" if isinstance(value, str) else format(value, "f")
            check(spark, weir, "typed", 1, f"{column} >= {literal}")
            check(spark, weir, "typed", 2, f"{column} < {literal}")
    check(spark, weir, "typed", 1, "tag = 'f0000000-0000-4000-8000-000000000003'")
    check(spark, weir, "typed", 1, "place.spot.x = 1")
    check(spark, weir, "typed", 2, "words IS NULL")

    # Spark answers these from the manifests alone.
    query = "SELECT count(*), count(day), min(huge), max(cents), min(wide), max(big) FROM {}typed"
    assert tuple(spark.sql(query.format("weir.public.")).first()) == sql(weir, query.format(""))[0]


def test_a_table_follows_new_columns_retention_and_erasure(spark, weir):
    sql(weir, "CREATE STREAM clicks (n INT) WITH (partitions = 1)")
    sql(weir, "INSERT INTO clicks SELECT range FROM range(5000)")
    check(spark, weir, "clicks", 5000)
    first = catalog_of(weir).load_table("public.clicks").current_snapshot().snapshot_id

    sql(weir, "ALTER STREAM clicks ADD COLUMN country TEXT")
    sql(weir, "ALTER STREAM clicks ALTER COLUMN n TYPE BIGINT")
    sql(weir, "INSERT INTO clicks VALUES (5000000000, 'NL')")
    check(spark, weir, "clicks", 5001)
    check(spark, weir, "clicks", 10, "n < 10")
    past = spark.sql(f"SELECT * FROM weir.public.clicks VERSION AS OF {first}")
    assert (past.columns, past.count()) == (["n"], 5000)

    run_weir(weir, "stream", "trim", "clicks", "--before", 100)
    sql(weir, "INSERT INTO clicks VALUES (-1, 'NO')")
    check(spark, weir, "clicks", 4902)
    sql(weir, "CHECKPOINT")
    since = spark.read.format("iceberg").option("start-snapshot-id", first)
    assert rows_of(since.load("weir.public.clicks")) == selected(weir, "clicks", "country > ''")

    sql(weir, "DELETE FROM clicks WHERE n % 7 = 0")
    check(spark, weir, "clicks", 4202)
    sql(weir, "VACUUM FULL clicks")
    check(spark, weir, "clicks", 4202)
    assert spark.table("weir.public.clicks.snapshots").count() == 1


def test_a_compacted_stream_reads_as_its_latest_values(spark, weir):
    create(weir, "users", 3, cleanup_policy="compact")
    writer = Writer(weir)
    writer.write("users", *((str(n), {"id": n, "at": {"a": 0}, "at.a": 1}) for n in range(100)))
    assert spark.table("weir.public.users").count() == 100
    writer.write("users", *((str(n), {"id": n, "at": {"a": 1}}) for n in range(50)))
    writer.write("users", *((str(n), None) for n in range(0, 100, 10)))
    query = "SELECT count(*), sum(id), sum({0}at{0}.a) FROM {1}users"
    found = spark.sql(query.format("`", "weir.public.")).first()
    assert tuple(found) == sql(weir, query.format('"', ""))[0] == (90, 4500, 45)


def test_spark_lists_tables_and_cannot_change_them(spark, weir):
    sql(weir, "CREATE STREAM shop.orders (n INT); INSERT INTO shop.orders VALUES (1)")
    assert "shop" in [row[0] for row in spark.sql("SHOW NAMESPACES IN weir").collect()]
    assert [row.tableName for row in spark.sql("SHOW TABLES IN weir.shop").collect()] == ["orders"]
    for statement in (
        "INSERT INTO weir.shop.orders VALUES (2)",
        "CREATE TABLE weir.shop.other (n INT)",
        "DROP TABLE weir.shop.orders",
    ):
        with pytest.raises(Exception, match="does not support endpoint|read-only"):
            spark.sql(statement)
    assert rows_of(spark.table("weir.shop.orders")) == [{"n": 1}]
