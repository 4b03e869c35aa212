"""Making, reading, replacing and dropping materialized views."""

import threading
import time

import psycopg
import pytest
from psycopg import errors
from workflow_kit import Site


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def numbers(site):
    site.run("CREATE STREAM numbers (n INTEGER) WITH (partitions = 3)")
    site.run("CREATE MATERIALIZED VIEW total AS SELECT count(*) AS c, sum(n) AS s FROM numbers")


def test_a_read_includes_the_newest_record(site):
    numbers(site)
    assert site.rows("SELECT * FROM total") == [(0, None)]
    for n in range(1, 100):
        site.produce("numbers", [n]) if n % 2 else site.run(f"INSERT INTO numbers VALUES ({n})")
        assert site.rows("SELECT * FROM total") == [(n, n * (n + 1) // 2)]


def test_an_open_kafka_transaction_holds_no_view_back(site):
    numbers(site)
    producer = site.producer(transactional_id=site.topic("slow"))
    producer.init_transactions()
    for end, count in ((producer.abort_transaction, 1), (producer.commit_transaction, 3)):
        producer.begin_transaction()
        site.produce("numbers", [100], producer, partition=0)
        site.produce("numbers", [1], partition=0)
        assert site.column("SELECT c - s FROM total") == [0]
        end()
        assert site.column("SELECT c FROM total") == [count]
    assert site.column("SELECT s FROM total") == [102]


def test_views_stand_on_views_and_hold_what_they_need(site):
    numbers(site)
    site.run("CREATE MATERIALIZED VIEW doubled AS SELECT s * 2 AS d FROM total")
    site.produce("numbers", [1, 2])
    assert site.column("SELECT d FROM doubled") == [6]
    for needed in ("STREAM numbers", "MATERIALIZED VIEW total"):
        with pytest.raises(errors.DependentObjectsStillExist):
            site.run(f"DROP {needed}")
    site.run("DROP MATERIALIZED VIEW doubled; DROP MATERIALIZED VIEW total")
    site.run("DROP STREAM numbers")


def test_a_view_is_not_written_to(site):
    numbers(site)
    for write in ("DELETE FROM total", "INSERT INTO total VALUES (1, 1)", "TRUNCATE total"):
        with pytest.raises(errors.WrongObjectType):
            site.run(write)


def test_a_compacted_stream_retracts_what_a_key_held(site):
    site.run("CREATE STREAM prices (item TEXT, price INTEGER) WITH (key = 'item', compact = true)")
    site.run("INSERT INTO prices VALUES ('a', 1), ('a', 2), ('b', 10)")
    site.run("CREATE MATERIALIZED VIEW worth AS SELECT sum(price) FROM prices")
    for row in ("('a', 5)", "('c', 100)"):
        assert site.rows("SELECT * FROM worth") == site.rows("SELECT sum(price) FROM prices")
        site.run(f"INSERT INTO prices VALUES {row}")
    assert site.column("SELECT * FROM worth") == [115]


def test_erased_events_are_retracted(site):
    numbers(site)
    site.produce("numbers", [1, 2, 3])
    site.run("DELETE FROM numbers WHERE n = 2")
    assert site.rows("SELECT * FROM total") == [(2, 4)]


def test_a_query_that_cannot_be_incremental_runs_on_a_schedule(site):
    site.run("CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (3)")
    query = "WITH RECURSIVE r(n) AS (SELECT n FROM t UNION SELECT n - 1 FROM r WHERE n > 1) TABLE r"
    with pytest.raises(errors.FeatureNotSupported) as refusal:
        site.run(f"CREATE MATERIALIZED VIEW down AS {query}")
    assert "recursive" in str(refusal.value).lower()
    assert "refresh" in str(refusal.value)
    site.run(f"CREATE MATERIALIZED VIEW down WITH (refresh = '1 second') AS {query}")
    assert site.column("SELECT n FROM down ORDER BY n") == [1, 2, 3]
    site.run("INSERT INTO t VALUES (5)")
    until(lambda: site.column("SELECT count(*) FROM down") == [5])


def test_a_failing_row_and_a_malformed_record_stop_nothing(site):
    site.run("CREATE STREAM numbers (n INTEGER)")
    site.run("CREATE MATERIALIZED VIEW shares AS SELECT n, 12 / n AS share FROM numbers")
    site.produce("numbers", [3, 0, 4])
    notices = []
    site.session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    assert site.rows("SELECT * FROM shares ORDER BY n") == [(3, 4), (4, 3)]
    assert "weir_errors" in " ".join(notices)
    assert "22012" in site.column("SELECT sqlstate FROM weir_errors")
    site.produce("loose", [1, b"{not json", 2])
    site.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM loose")
    site.produce("loose", [b"\xff", 3])
    assert site.rows("SELECT * FROM counted") == site.rows("SELECT count(*) FROM loose")


def test_an_index_serves_points_and_ranges(site):
    site.run("CREATE STREAM numbers (n INTEGER)")
    site.run("CREATE MATERIALIZED VIEW seen AS SELECT n, count(*) AS c FROM numbers GROUP BY n")
    site.produce("numbers", [1, 2, 2])
    site.run("CREATE INDEX ON seen (c)")
    site.produce("numbers", [3, 3, 3, 1])
    assert site.column("SELECT n FROM seen WHERE c = 2 ORDER BY n") == [1, 2]
    site.run("REFRESH MATERIALIZED VIEW seen")
    assert site.column("SELECT n FROM seen WHERE c > 2") == [3]
    assert site.column("SELECT c FROM seen WHERE n = 2") == [2]


def test_a_trigger_on_a_view_raises_alerts(site):
    site.journal("numbers")
    site.run(
        "CREATE MATERIALIZED VIEW often AS SELECT n FROM numbers GROUP BY n HAVING count(*) > 1"
    )
    site.logger("alert", "AFTER COMMIT ON often", "NULL")
    site.produce("numbers", [1, 2, 2, 3])
    until(lambda: site.logged("alert") == [2])


def test_rows_come_and_go_with_the_clock(site):
    site.run("CREATE TABLE offers (id INTEGER PRIMARY KEY, opens TIMESTAMPTZ)")
    site.run("""CREATE MATERIALIZED VIEW open AS SELECT id FROM offers
                WHERE opens <= now() AND now() < opens + INTERVAL '2 seconds'""")
    site.run("INSERT INTO offers VALUES (1, now() + INTERVAL '1 second'), (2, '2000-01-01')")
    assert site.column("SELECT id FROM open") == []
    until(lambda: site.column("SELECT id FROM open") == [1])
    until(lambda: site.column("SELECT id FROM open") == [])


def test_a_join_with_a_table_does_not_depend_on_arrival_order(site):
    site.run("CREATE STREAM numbers (n INTEGER); CREATE TABLE names (n INT PRIMARY KEY, name TEXT)")
    site.run("CREATE MATERIALIZED VIEW named AS SELECT name FROM numbers JOIN names USING (n)")
    site.run("INSERT INTO names VALUES (1, 'one')")
    site.produce("numbers", [1, 2])
    site.run("INSERT INTO names VALUES (2, 'two')")
    assert site.column("SELECT name FROM named ORDER BY 1") == ["one", "two"]


def test_a_view_tells_its_state_and_its_circuit(site):
    numbers(site)
    site.produce("numbers", [1, 2])
    site.rows("SELECT * FROM total")
    assert site.rows("SELECT name, state, rows FROM weir_views") == [("total", "live", 1)]
    assert "numbers" in str(site.rows("EXPLAIN MATERIALIZED VIEW total"))


def test_balanced_transfers_always_total_zero(weir):
    with Site(weir) as site:
        site.run("""
            CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance BIGINT);
            CREATE STREAM moves (account INTEGER, amount BIGINT) WITH (partitions = 4);
            INSERT INTO accounts SELECT n, 0 FROM generate_series(0, 49) n;
            CREATE PROCEDURE move(a INTEGER, b INTEGER, x INTEGER) LANGUAGE plpgsql AS $$ BEGIN
              UPDATE accounts SET balance = balance - x WHERE id = a;
              UPDATE accounts SET balance = balance + x WHERE id = b;
              INSERT INTO moves VALUES (a, -x), (b, x);
            END $$""")
        for view in (
            "debits AS SELECT account, sum(amount) AS x FROM moves WHERE amount < 0 GROUP BY 1",
            "credits AS SELECT account, sum(amount) AS x FROM moves WHERE amount > 0 GROUP BY 1",
            "held AS SELECT sum(balance) AS x, sum(balance * id) AS weighted FROM accounts",
            """net AS SELECT sum(coalesce(d.x, 0) + coalesce(c.x, 0)) AS x,
                             sum((coalesce(d.x, 0) + coalesce(c.x, 0)) * account) AS weighted
               FROM debits d FULL JOIN credits c USING (account)""",
        ):
            site.run(f"CREATE MATERIALIZED VIEW {view}")
        site.run("CALL move(1, 2, 3)")

        def transfer(start):
            with psycopg.connect(weir.dsn, autocommit=True) as session:
                for n in range(start, start + 1500):
                    session.execute(f"CALL move({n % 50}, {n * 7 % 47}, {n % 90 + 1})")

        writers = [threading.Thread(target=transfer, args=(n * 999,)) for n in range(3)]
        for writer in writers:
            writer.start()
        seen = set()
        while any(writer.is_alive() for writer in writers):
            ((*zeros, weighted),) = site.rows("""
                SELECT net.x, held.x, net.weighted - held.weighted,
                       (SELECT sum(x) FROM debits) + (SELECT sum(x) FROM credits), net.weighted
                FROM net, held""")
            assert zeros == [0, 0, 0, 0]
            seen.add(weighted)
        assert len(seen) > 10
        assert site.column("SELECT count(*) FROM moves") == [2 + 3 * 3000]


def test_a_replacement_reaches_the_views_that_read_it(site):
    numbers(site)
    site.run("CREATE MATERIALIZED VIEW doubled AS SELECT s * 2 AS d FROM total")
    site.produce("numbers", [1, 2, 30])
    site.run("""CREATE OR REPLACE MATERIALIZED VIEW total
                AS SELECT count(*) AS c, sum(n) AS s FROM numbers WHERE n < 10""")
    assert site.column("TABLE doubled") == [6]
    site.produce("numbers", [4, 50])
    assert site.column("TABLE doubled") == [14]


def test_a_view_follows_its_table_through_truncation_and_changes_of_shape(site):
    site.run("CREATE TABLE t (id INTEGER PRIMARY KEY, spare TEXT, n INTEGER)")
    site.run("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM t")
    site.run("INSERT INTO t VALUES (1, 'a', 5)")
    with pytest.raises(errors.DependentObjectsStillExist):
        site.run("ALTER TABLE t DROP COLUMN n")
    site.run("ALTER TABLE t DROP COLUMN spare; ALTER TABLE t ADD COLUMN note TEXT")
    site.run("INSERT INTO t VALUES (2, 7, 'b')")
    assert site.column("TABLE total") == [12]
    with site.session.transaction(force_rollback=True):
        site.run("DELETE FROM t")
    assert site.column("TABLE total") == [12]
    site.run("TRUNCATE t")
    assert site.column("TABLE total") == [None]
    site.run("DROP TABLE t CASCADE")
    assert site.rows("SELECT name FROM weir_views") == []


def test_a_view_counts_a_resent_event_once(site):
    site.run("CREATE STREAM numbers (n INTEGER) WITH (dedupe = 'n', partitions = 3)")
    site.produce("numbers", [1, 2, 1])
    site.run("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM numbers")
    for partition in range(3):
        site.produce("numbers", [2, 4], partition=partition)
    assert site.column("TABLE total") == [7]


def test_views_made_during_ingest_miss_no_record(site):
    site.run("CREATE STREAM numbers (n INTEGER) WITH (partitions = 3)")
    producer = site.producer(linger_ms=0, enable_idempotence=True)
    writer = threading.Thread(
        target=lambda: [site.produce("numbers", [n], producer) for n in range(3000)]
    )
    writer.start()
    for view in range(8):
        site.run(f"CREATE MATERIALIZED VIEW v{view} AS SELECT count(*), sum(n) FROM numbers")
    writer.join()
    for view in range(8):
        assert site.rows(f"TABLE v{view}") == [(3000, sum(range(3000)))]
