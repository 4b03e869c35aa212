"""Derived streams, published changes and subscriptions, through crashes."""

import http.client
import json
import subprocess
from contextlib import contextmanager

import psycopg
import pytest
from workflow_kit import Site

COUNTS = "SELECT n, count(*) AS c FROM numbers GROUP BY n"


@contextmanager
def subscription(server, clauses):
    """Gives what returns the rows up to the next progress mark, and its position."""
    session = psycopg.connect(server.dsn, autocommit=True)
    session.pgconn.exec_(f"COPY (SUBSCRIBE {clauses} WITH PROGRESS) TO STDOUT".encode())

    def step():
        changes = []
        while True:
            line = bytes(session.pgconn.get_copy_data(0)[1]).decode()
            *values, diff, position = line.rstrip("\n").split("\t")
            if diff != "0":
                changes.append((*map(int, values), int(diff)))
            elif changes:
                return sorted(changes), int(position)

    yield step
    session.close()


def test_a_subscription_resumes_after_a_crash_with_no_gap_and_no_repeat(weir):
    with Site(weir) as site:
        site.journal("numbers")
        site.run(f"CREATE MATERIALIZED VIEW counts AS {COUNTS}")
        site.post("numbers", [1, 1, 2])
        with subscription(weir, "counts") as step:
            assert step()[0] == [(1, 2, 1), (2, 1, 1)]
            site.post("numbers", [2])
            changes, position = step()
            assert changes == [(2, 1, -1), (2, 2, 1)]
        site.post("numbers", [3])
    weir.kill()
    weir.restart()
    with subscription(weir, f"counts AFTER {position}") as step:
        assert step()[0] == [(3, 1, 1)]


def test_changes_arrive_as_server_sent_events(site):
    site.journal("numbers")
    site.run(f"CREATE MATERIALIZED VIEW counts AS {COUNTS}")
    site.post("numbers", [7])
    connection = http.client.HTTPConnection(site.server.http.removeprefix("http://"), timeout=10)
    connection.request("GET", "/v1/views/counts/changes")
    response = connection.getresponse()
    events = (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
    changes = ((one["n"], one["c"], one["_diff"]) for one in events if one.get("_diff"))
    assert next(changes) == (7, 1, 1)
    site.post("numbers", [7])
    assert [next(changes), next(changes)] == [(7, 1, -1), (7, 2, 1)]
    connection.close()


def test_a_stream_cannot_come_from_a_query_that_retracts(site):
    site.journal("numbers")
    with pytest.raises(psycopg.Error, match="take rows back"):
        site.run(f"CREATE STREAM counts AS {COUNTS}")


def test_derived_streams_and_published_changes_are_written_once_through_crashes(weir):
    with Site(weir) as site:
        site.journal("numbers", options="WITH (partitions = 3)")
        site.post("numbers", range(100))
        site.run("CREATE STREAM odd AS SELECT n FROM numbers WHERE n % 2 = 1")
        site.run("""CREATE MATERIALIZED VIEW counts WITH (publish = true)
                    AS SELECT n % 5 AS n, count(*) AS c FROM numbers GROUP BY 1""")
    for turn in range(1, 5):
        with Site(weir) as site:
            for start in range(turn * 5000, turn * 5000 + 5000, 500):
                site.post("numbers", range(start, start + 500))
        weir.kill()
        weir.restart()
    with Site(weir) as site:
        wanted = site.column("SELECT n FROM numbers WHERE n % 2 = 1 ORDER BY n")
        assert site.column("SELECT n FROM odd ORDER BY n") == wanted
        assert site.column("SELECT c FROM counts") == [4020] * 5
    command = ["kcat", "-C", "-e", "-q", "-b", weir.kafka, "-t", "counts"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    counts = [(change["n"], change["c"]) for change in map(json.loads, lines)]
    assert len(counts) == len(set(counts))
    assert dict(counts) == dict.fromkeys(range(5), 4020)
