"""Real files go in through real clients, come back unchanged, and answer as DuckDB does."""

import json
from decimal import Decimal

import duckdb
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from helpers import java, kcat
from tables import Tables

from tools.peers import npm_package

# Each file, and what precedes its array of records.
FILES = {"earthquakes": ("earthquakes.json", '"features":['), "flights": ("flights-20k.json", "[")}
CLIENTS = ["kcat", "java", "confluent"]

QUERIES = [
    "SELECT * FROM earthquakes ORDER BY id",
    "SELECT * FROM flights ORDER BY ALL",
    """SELECT properties.magType, count(*), avg(properties.mag), max(properties.felt)
       FROM earthquakes GROUP BY 1 ORDER BY 1""",
    """SELECT id, properties.place, geometry.coordinates[3] AS depth FROM earthquakes
       WHERE geometry.coordinates[2] > 50 AND properties.place LIKE '%Alaska'
       ORDER BY depth DESC, id LIMIT 20""",
    """SELECT date_trunc('day', epoch_ms(properties.time)) AS day, count(properties.alert),
              count(*) FILTER (properties.tsunami = 1), median(properties.rms)
       FROM earthquakes GROUP BY day ORDER BY day""",
    """SELECT product, count(*) FROM (
         SELECT unnest(string_split(trim(properties.types, ','), ',')) AS product FROM earthquakes)
       GROUP BY product HAVING count(*) > 5 ORDER BY 2 DESC, 1""",
    """SELECT origin, destination, count(*), avg(delay), stddev_samp(delay) FROM flights
       GROUP BY ALL HAVING count(*) > 25 ORDER BY 1, 2""",
    """SELECT distance {divided_by} 500 AS band, min(delay) {divided_by} 7,
              count(DISTINCT origin) FROM flights GROUP BY band ORDER BY band""",
    """SELECT origin, date, delay, rank() OVER (PARTITION BY origin ORDER BY delay DESC) AS place
       FROM flights QUALIFY place <= 2 ORDER BY ALL""",
    """SELECT a.origin, count(*), min(b.delay - a.delay) FROM flights a
       JOIN flights b ON a.destination = b.origin AND left(a.date, 10) = left(b.date, 10)
       WHERE a.delay > (SELECT quantile_cont(delay, 0.99) FROM flights) GROUP BY 1 ORDER BY 1""",
    """WITH quakes AS (SELECT hour(epoch_ms(properties.time)) AS hour, max(properties.mag) AS mag
                       FROM earthquakes GROUP BY 1)
       SELECT hour, mag, count(*) FROM quakes
       JOIN flights ON hour = hour(strptime(date, '%Y/%m/%d %H:%M')) GROUP BY ALL ORDER BY hour""",
]


@pytest.fixture(scope="module")
def folder():
    return npm_package("vega-datasets", "3.2.1") / "data"


@pytest.fixture(scope="module")
def records(folder):
    """The elements of each file's array, exactly as they are written there."""
    found = {}
    for name, (file, opening) in FILES.items():
        text = (folder / file).read_text()
        start, found[name] = text.index(opening) + len(opening), []
        while text[start - 1] != "]":
            start = text.index("{", start)
            _, end = json.JSONDecoder().raw_decode(text, start)
            found[name].append(text[start:end].encode())
            start = end + 1
    assert {name: len(values) for name, values in found.items()} == {
        "earthquakes": 1707,
        "flights": 20_000,
    }
    return found


@pytest.fixture(scope="module")
def reference(folder):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute(
            "CREATE TABLE earthquakes AS SELECT feature.*"
            " FROM (SELECT unnest(features) AS feature FROM read_json(?, sample_size = -1))",
            [str(folder / FILES["earthquakes"][0])],
        )
        database.execute(
            "CREATE TABLE flights AS FROM read_json(?)", [str(folder / FILES["flights"][0])]
        )
        yield database


def lines(values):
    return b"".join(value + b"\n" for value in values)


@pytest.fixture(scope="module")
def db(shared_weir, records):
    """Each client has written both files to a namespace of its own name."""
    with Tables(shared_weir) as tables:
        for name, values in records.items():
            kcat(shared_weir, "-P", "-t", f"kcat.{name}", input=lines(values))
            java(
                "org.apache.kafka.tools.ConsoleProducer",
                *("--bootstrap-server", shared_weir.kafka, "--topic", f"java.{name}"),
                input=lines(values),
            )
            tables.send(f"confluent.{name}", *values)
        yield tables


def consume(client, server, stream, count):
    """Returns the values as lines."""
    if client == "kcat":
        return kcat(server, "-C", "-t", stream, "-e", "-q")
    if client == "java":
        return java(
            "org.apache.kafka.tools.consumer.ConsoleConsumer",
            *("--bootstrap-server", server.kafka, "--topic", stream),
            *("--from-beginning", "--max-messages", count),
        )
    consumer = Consumer({"bootstrap.servers": server.kafka, "group.id": stream})
    consumer.assign([TopicPartition(stream, 0, OFFSET_BEGINNING)])
    messages = consumer.consume(count, timeout=60)
    consumer.close()
    return lines(message.value() for message in messages)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("client", CLIENTS)
def test_records_come_back_byte_for_byte(db, records, client, name):
    stream, values = f"{client}.{name}", records[name]
    assert consume(client, db.server, stream, len(values)) == lines(values)
    assert db.column(f"SELECT _value FROM {stream}") == values


def comparable(row):
    """Weir gives exact decimals where DuckDB gives doubles, and sums doubles in another order."""
    return [
        pytest.approx(float(value), rel=1e-12) if isinstance(value, float | Decimal) else value
        for value in row
    ]


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_queries_match_duckdb_on_the_files(db, reference, query):
    # Dividing integers truncates in Weir, as in PostgreSQL.
    expected = reference.execute(query.format(divided_by="//")).fetchall()
    assert expected
    for client in CLIENTS:
        text = query.format(divided_by="/")
        for name in FILES:
            for keyword in ("FROM", "JOIN"):
                text = text.replace(f"{keyword} {name}", f"{keyword} {client}.{name}")
        assert [comparable(row) for row in db.rows(text)] == [list(row) for row in expected]
        assert db.notices == []
