"""Fills streams and queries them, for the tests of streams as tables."""

import io
import json
import re
import urllib.request

import fastavro
import psycopg
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic


class Tables:
    """A Kafka producer and a SQL session on one server."""

    def __init__(self, server, **producer_settings):
        self.server = server
        self.producer = Producer({"bootstrap.servers": server.kafka, **producer_settings})
        self.notices = []
        self.session = psycopg.connect(server.dsn, autocommit=True)
        self.session.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()
        self.producer.close()

    def create(self, stream, partitions=1, config=None):
        admin = AdminClient({"bootstrap.servers": self.server.kafka})
        admin.create_topics([NewTopic(stream, partitions, config=config or {})])[stream].result()

    def register(self, subject, schema, kind="AVRO"):
        """Returns the five bytes that start a record of this schema."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        request = urllib.request.Request(
            f"{self.server.http}/subjects/{subject}/versions",
            json.dumps({"schema": text, "schemaType": kind}).encode(),
            {"Content-Type": "application/vnd.schemaregistry.v1+json"},
        )
        with urllib.request.urlopen(request) as answer:
            return b"\0" + json.load(answer)["id"].to_bytes(4, "big")

    def register_avro(self, subject, schema):
        """Returns a function that encodes a value as Confluent's serializer does."""
        frame, parsed = self.register(subject, schema), fastavro.parse_schema(schema)

        def encode(value):
            encoded = io.BytesIO()
            fastavro.schemaless_writer(encoded, parsed, value)
            return frame + encoded.getvalue()

        return encode

    def delete(self, stream):
        admin = AdminClient({"bootstrap.servers": self.server.kafka})
        admin.delete_topics([stream])[stream].result()

    def send(self, stream, *values, **fields):
        """Sends dictionaries as JSON and anything else as it is."""
        self.send_records(stream, [{"value": value, **fields} for value in values])

    def send_records(self, stream, records):
        """Returns once all are acknowledged. Each record holds arguments for `produce`."""
        # Left to itself, the client can take a second to ask about a topic that is new to it.
        self.producer.list_topics(stream, timeout=30)
        outcomes = []
        for record in records:
            if isinstance(record["value"], dict):
                record = {**record, "value": json.dumps(record["value"])}
            self.producer.produce(
                stream, **record, on_delivery=lambda error, _: outcomes.append(error)
            )
        assert self.producer.flush(60) == 0
        assert outcomes == [None] * len(records)

    def rows(self, query, parameters=None, **options):
        self.notices.clear()
        return self.session.execute(query, parameters, **options).fetchall()

    def column(self, query, parameters=None):
        return [value for [value] in self.rows(query, parameters)]

    def types(self, table):
        """Column names and types, in order."""
        return [(name, kind) for name, kind, *_ in self.rows(f"DESCRIBE {table}")]

    def scans(self, query):
        """What EXPLAIN ANALYZE says of each scan: `{"Records": [read, skipped], ...}`."""
        text = "\n".join(row[-1] for row in self.rows(f"EXPLAIN (ANALYZE, FORMAT json) {query}"))
        found, steps = [], [json.loads(text)]
        while steps:
            step = steps.pop()
            steps += step.get("children", [])
            facts = step.get("extra_info", {})
            if "Stream" in facts:
                numbers = {name: re.findall(r"\d+", str(fact)) for name, fact in facts.items()}
                found.append({name: list(map(int, values)) for name, values in numbers.items()})
        return found
