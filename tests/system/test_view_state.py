"""Views whose state or history is larger than memory, or whose records change their schema."""

import psycopg
from avro_models import encode, logical, record
from schemas import frame, produce, register, set_level
from workflow_kit import Site, caught_up

KEYS = 400_000
GROUPS = "SELECT who, count(*) AS c, max(n) AS top FROM events GROUP BY who"


def test_a_backfill_spills_and_a_restart_does_not_replay_history(start_weir):
    server = start_weir("--memory", "64MiB")
    totals = "SELECT count(*), sum(c), sum(top) FROM groups"
    with Site(server) as site:
        site.run("CREATE STREAM events (who TEXT, n BIGINT) WITH (partitions = 2)")
        for first in range(0, KEYS, 10_000):
            site.run(f"""INSERT INTO events SELECT repeat(md5(n::TEXT), 4), n
                         FROM generate_series({first}, {first + 9999}) n""")
        site.run(f"CREATE MATERIALIZED VIEW groups AS {GROUPS}")
        assert site.column("SELECT state_bytes FROM weir_views")[0] > 64 << 20
        site.run("""INSERT INTO events SELECT repeat(md5(n::TEXT), 4), n + 1
                    FROM generate_series(0, 9999) n""")
        wanted = [(KEYS, KEYS + 10_000, KEYS * (KEYS - 1) // 2 + 10_000)]
        assert caught_up(site.session, totals) == wanted
    server.kill()
    server.restart()
    with Site(server) as site:
        assert caught_up(site.session, totals) == wanted
        assert "Read events  (rows=0)" in str(site.rows("EXPLAIN MATERIALIZED VIEW groups"))


def test_old_records_keep_their_meaning_when_the_schema_changes(site):
    site.run("CREATE STREAM events (n INTEGER) WITH (format = 'avro')")
    site.run("INSERT INTO events VALUES (1)")
    site.run("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM events")
    site.run("ALTER STREAM events ADD COLUMN note TEXT")
    site.run("INSERT INTO events VALUES (2, 'new')")
    site.run("CREATE MATERIALIZED VIEW notes AS SELECT n, note FROM events")
    assert site.column("TABLE total") == [3]
    assert site.rows("SELECT * FROM notes ORDER BY n") == [(1, None), (2, "new")]


def test_a_value_of_another_type_is_set_aside_and_not_reinterpreted(site):
    site.post("events", [{"n": 1}])
    site.run("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM events")
    site.post("events", [{"n": "2026-01-01"}, {"n": 2}])
    assert site.column("TABLE total") == [3]
    assert site.errors("sqlstate") == [(psycopg.errors.DatatypeMismatch.sqlstate,)]


def test_a_changed_logical_type_is_converted(site):
    def send(unit, count):
        schema = record(ts=logical(f"timestamp-{unit}"))
        schema_id = register(site.server, "events-value", schema)
        produce(site.server, "events", [frame(schema_id, encode("long", count))])

    set_level(site.server, "events-value", "NONE")
    send("millis", 1000)
    site.run("CREATE MATERIALIZED VIEW earlier AS SELECT epoch_ms(ts) FROM events")
    send("micros", 2_000_000)
    site.run("CREATE MATERIALIZED VIEW later AS SELECT epoch_ms(ts) FROM events")
    send("millis", 3000)
    for view in ("earlier", "later"):
        assert sorted(site.column(f"TABLE {view}")) == [1000, 2000, 3000]
