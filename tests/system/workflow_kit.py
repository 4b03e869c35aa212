"""What the tests of triggers on streams share."""

import contextlib
import json

import psycopg
from confluent_kafka import Producer
from http_client import ok


def caught_up(session, query):
    """The rows of a query, however long the triggers take."""
    for _ in range(30):
        with contextlib.suppress(psycopg.errors.QueryCanceled):
            return session.execute(query).fetchall()
    raise AssertionError("the triggers have not caught up")


class Site:
    """A session and producers, whose names are in `schema` unless that is `public`."""

    def __init__(self, server, schema="public"):
        self.server = server
        self.schema = schema
        self._producer = None
        self.session = psycopg.connect(server.dsn, autocommit=True)
        if schema != "public":
            self.run(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            self.run(f"SET search_path = {schema}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()

    def topic(self, stream):
        return stream if self.schema == "public" else f"{self.schema}.{stream}"

    def run(self, text):
        self.session.execute(text)

    def rows(self, query):
        return self.session.execute(query).fetchall()

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def function(self, name, body, variables=""):
        self.run(
            f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$\n"
            f"DECLARE {variables}\nBEGIN\n{body};\nRETURN NULL;\nEND $$"
        )

    def trigger(self, name, when, body, clauses="FOR EACH ROW", variables=""):
        self.function(name, body, variables)
        self.run(f"CREATE TRIGGER {name} {when} {clauses} EXECUTE FUNCTION {name}()")

    def journal(self, *streams, options=""):
        """Streams of one number, `n`, and the table `log`, in which triggers note what they see."""
        for stream in streams:
            self.run(f"CREATE STREAM {stream} (n INTEGER) {options}")
        self.run("CREATE TABLE log (place BIGSERIAL PRIMARY KEY, who TEXT, n INTEGER)")

    def logger(self, name, when, then="NULL", clauses="FOR EACH ROW"):
        body = f"INSERT INTO log (who, n) VALUES ('{name}', NEW.n); {then}"
        self.trigger(name, when, body, clauses)

    def log(self):
        return self.rows("SELECT who, n FROM log ORDER BY place")

    def logged(self, who):
        return self.column(f"SELECT n FROM log WHERE who = '{who}' ORDER BY place")

    def errors(self, columns='trigger, "offset", sqlstate'):
        return self.rows(f"SELECT {columns} FROM weir_errors ORDER BY id")

    def status(self, trigger, columns="state"):
        where = f"name = '{trigger}' AND schema = '{self.schema}'"
        (row,) = self.rows(f"SELECT {columns} FROM weir_triggers WHERE {where}")
        return row if len(row) > 1 else row[0]

    def producer(self, **settings):
        settings = {name.replace("_", "."): value for name, value in settings.items()}
        return Producer({"bootstrap.servers": self.server.kafka, "log_level": 0, **settings})

    def produce(self, stream, events, producer=None, **options):
        """Returns once they are acknowledged. A number stands for a record with that `n`."""
        if producer is None:
            if self._producer is None:
                self._producer = self.producer(enable_idempotence=True)
            producer = self._producer
        for event in events:
            producer.produce(self.topic(stream), as_record(event), **options)
        assert producer.flush(30) == 0

    def post(self, stream, events, query=""):
        """Appends them as one batch."""
        body = b"\n".join(map(as_record, events))
        return ok(self.server, "POST", f"/v1/streams/{self.topic(stream)}/records{query}", body)


def as_record(event):
    if isinstance(event, bytes):
        return event
    return json.dumps(event if isinstance(event, dict) else {"n": event}).encode()
