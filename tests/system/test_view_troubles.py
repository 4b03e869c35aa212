"""Views that are slow, fail, cannot be repeated, or hold what has to be erased."""

import psycopg
import pytest
from psycopg import errors
from test_materialized_views import until
from test_view_output import subscription


def notices_of(site, statement):
    notices = []

    def note(notice):
        notices.append(notice.message_primary)

    site.session.add_notice_handler(note)
    site.run(statement)
    site.session.remove_notice_handler(note)
    return " ".join(notices)


def test_dropping_a_view_that_takes_for_ever_frees_the_others(site):
    site.journal("numbers")
    site.run("CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM numbers")
    site.logger("alert", "AFTER COMMIT ON numbers")
    site.trigger("watch", "AFTER COMMIT ON total", "NULL")
    site.run("""CREATE MATERIALIZED VIEW pairs AS
                SELECT count(*) FROM numbers a JOIN numbers b ON a.n + b.n < 0""")
    site.run("INSERT INTO numbers FROM range(99000)")
    assert site.column("SELECT lag > 0 FROM weir_views WHERE name = 'pairs'") == [True]
    site.run("DROP MATERIALIZED VIEW pairs")
    assert site.column("TABLE total") == [99000]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(s) FROM (SELECT sum(n) OVER (ORDER BY n) AS s FROM numbers)",
        "SELECT length(string_agg(repeat('x', 100) || n, ',')) FROM numbers",
    ],
)
def test_a_large_group_is_recomputed_in_time_for_a_read(site, query):
    site.journal("numbers")
    site.run(f"CREATE MATERIALIZED VIEW v AS {query}")
    site.run("INSERT INTO numbers FROM range(400000)")
    assert site.rows("TABLE v") == site.rows(query)


@pytest.mark.parametrize("value", ["localtime", "current_localtimestamp()", "age(ts)"])
def test_what_follows_the_clock_unasked_is_refused(site, value):
    site.run("CREATE TABLE t (ts TIMESTAMP)")
    with pytest.raises(errors.FeatureNotSupported, match="refresh"):
        site.run(f"CREATE MATERIALIZED VIEW v AS SELECT {value} AS x FROM t")


def test_a_literal_that_is_not_of_its_type_is_refused(site):
    site.journal("numbers")
    with pytest.raises(psycopg.DataError):
        site.run("CREATE MATERIALIZED VIEW v AS SELECT n, 'soon'::DATE FROM numbers")


def test_exists_as_a_value_does_not_take_null_for_unequal(site):
    site.run("CREATE STREAM a (k INTEGER, x INTEGER); CREATE STREAM b (k INTEGER, y INTEGER)")
    site.run("INSERT INTO a VALUES (1, NULL), (1, 2); INSERT INTO b VALUES (1, 3)")
    query = "SELECT x, EXISTS (SELECT FROM b WHERE b.k = a.k AND y <> x) AS has FROM a"
    site.run(f"CREATE MATERIALIZED VIEW v AS {query}")
    assert set(site.rows(query)) == set(site.rows("TABLE v")) == {(None, False), (2, True)}


def test_a_row_that_fails_an_index_stays_in_its_view(site):
    site.run("CREATE TABLE t (id INTEGER PRIMARY KEY, x INTEGER)")
    site.run("CREATE MATERIALIZED VIEW v AS FROM t")
    site.run("CREATE INDEX ON v ((10 / x))")
    for change, wanted in [("INSERT INTO t VALUES (1, 0)", 0), ("UPDATE t SET x = 5", 5)]:
        site.run(change)
        assert site.column("SELECT x FROM v") == [wanted]


def test_a_derived_stream_keeps_its_input_as_it_is_and_tells_of_rows_left_out(site):
    site.journal("numbers")
    site.run("CREATE STREAM shares AS SELECT 10 / n AS share FROM numbers")
    with pytest.raises(psycopg.Error, match="derived stream"):
        site.run("ALTER STREAM numbers SET (dedupe = 'n')")
    site.post("numbers", [0, 5])
    assert "leaves out rows" in notices_of(site, "FROM shares")
    assert site.column("FROM shares") == [2]


def test_a_subscriber_hears_that_its_view_has_failed(site):
    site.run("CREATE STREAM feed WITH (envelope = 'debezium')")
    site.produce("feed", [{"op": "c", "after": {"n": 1}}], key=b'{"n": 1}')
    site.run("CREATE MATERIALIZED VIEW v AS SELECT n FROM feed")
    with (
        psycopg.connect(site.server.dsn, autocommit=True) as follower,
        pytest.raises(errors.ObjectNotInPrerequisiteState, match="truncation"),
        follower.cursor().copy("COPY (SUBSCRIBE v) TO STDOUT") as changes,
    ):
        for _ in changes:
            site.produce("feed", [{"op": "t"}])


def test_local_times_move_the_watermark_and_others_that_are_ahead_are_told_of(site):
    site.run("""CREATE STREAM ticks (ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1 second')
                WITH (partitions = 1)""")
    query = """SELECT time_bucket(INTERVAL '1 second', ts) AS second, count(*) FROM ticks
               GROUP BY 1 EMIT ON WINDOW CLOSE"""
    site.run(f"CREATE MATERIALIZED VIEW in_utc AS {query}")
    site.run("SET TimeZone = 'Asia/Tokyo'")
    site.run(f"CREATE MATERIALIZED VIEW in_tokyo AS {query}")
    site.run("INSERT INTO ticks VALUES (now()), (now() + INTERVAL '2 days')")
    site.run("INSERT INTO ticks VALUES (now() + INTERVAL '1 hour' - INTERVAL '1 second')")
    until(lambda: site.rows("TABLE in_tokyo"))
    assert notices_of(site, "TABLE in_tokyo") == ""
    assert "hour ahead" in notices_of(site, "TABLE in_utc")


def test_erasure_reaches_every_copy_that_views_keep(site):
    site.run("CREATE STREAM people (n INTEGER, name TEXT)")
    site.run("INSERT INTO people VALUES (0, 'SECRETSECRET'), (1, 'public')")
    site.run("CREATE MATERIALIZED VIEW names AS FROM people")
    site.run("CREATE MATERIALIZED VIEW slow WITH (refresh = '1 day') AS FROM names")
    site.run("CREATE MATERIALIZED VIEW faulty AS SELECT name, 1 / n FROM names")
    site.run("CREATE MATERIALIZED VIEW numbers AS SELECT n FROM names")
    assert len(site.errors()) == 1
    with subscription(site.server, "numbers") as step:
        _, position = step()
        site.run("DELETE FROM people WHERE n = 0")
        site.run("VACUUM FULL")
        site.run("INSERT INTO people VALUES (2, 'later')")
        assert [step()[0], step()[0]] == [[(0, -1)], [(2, 1)]]
    assert (site.column("SELECT name FROM slow"), site.errors()) == (["public"], [])
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        site.run(f"SUBSCRIBE numbers AFTER {position}")
    files = (path for path in site.server.data_dir.rglob("*") if path.is_file())
    assert not [path for path in files if b"SECRETSECRET" in path.read_bytes()]
