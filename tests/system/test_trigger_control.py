"""Failing events, pausing, resuming, restarting and replacing triggers, and timers."""

import random
import threading
import time

import psycopg
import pytest
from helpers import wait_until
from workflow_kit import Site

PAUSING = "FOR EACH ROW ON ERROR PAUSE"
# It fails for the numbers in the table `bad`.
PICKY = "IF EXISTS (SELECT 1 FROM bad WHERE n = NEW.n) THEN RAISE 'bad %', NEW.n; END IF"


def refuse(site, *numbers):
    site.run("CREATE TABLE bad (n INTEGER PRIMARY KEY)")
    site.run(f"INSERT INTO bad VALUES {', '.join(f'({n})' for n in numbers)}")


def test_a_failing_event_is_rolled_back_and_kept_until_it_is_retried(weir, site):
    site.journal("events", "copies")
    refuse(site, 2, 4)
    site.run("CREATE WINDOW recent ON events ROWS 10 SLIDE 1")
    site.logger("a", "AFTER INSERT ON events", "INSERT INTO copies VALUES (NEW.n)")
    site.logger("b", "AFTER INSERT ON events", PICKY)
    site.logger("c", "AFTER COMMIT ON events")
    site.produce("events", [1, 2, 3, 4])
    for passed in ("recent", "copies", "log WHERE who = 'a'"):
        assert site.column(f"SELECT n FROM {passed} ORDER BY n") == [1, 3]
    assert site.logged("c") == [1, 2, 3, 4]
    assert site.status("b", "source, kind, lag, fired, failures, last_error") == (
        *("events", "after", 0, 4, 2, "bad 4"),
    )
    weir.kill()
    weir.start()

    with Site(weir) as again:
        columns = 'trigger, stream, partition, "offset", sqlstate, message, event'
        assert again.errors(columns) == [
            ("b", "events", 0, n - 1, "P0001", f"bad {n}", {"n": n}) for n in (2, 4)
        ]
        first, second = again.column("SELECT id FROM weir_errors ORDER BY id")
        with pytest.raises(psycopg.errors.RaiseException, match="bad 2"):
            again.run(f"CALL weir_retry({first})")
        again.run("DELETE FROM bad")
        with again.session.transaction(force_rollback=True):
            again.run(f"CALL weir_retry({first})")
        assert len(again.errors()) == 2
        again.run(f"CALL weir_retry({first})")
        again.run(f"CALL weir_discard({second})")
        assert again.errors() == []
        for passed in ("recent", "copies", "log WHERE who = 'a'"):
            assert again.column(f"SELECT n FROM {passed} ORDER BY n") == [1, 2, 3]
        assert again.logged("c") == [1, 2, 3, 4]
        with pytest.raises(psycopg.errors.UndefinedObject):
            again.run(f"CALL weir_retry({first})")


def test_an_insert_fails_whole_but_its_follow_up_fails_alone(site):
    site.journal("events")
    refuse(site, 2)
    site.run("CREATE TABLE items (gone TEXT, n INTEGER)")
    site.logger("a", "AFTER INSERT ON events", PICKY)
    site.logger("b", "AFTER COMMIT ON items", PICKY)
    with pytest.raises(psycopg.errors.RaiseException):
        site.run("INSERT INTO events VALUES (1), (2)")
    site.run("INSERT INTO items VALUES ('x', 1), ('y', 2), ('z', 3)")
    assert (site.rows("FROM events"), site.log()) == ([], [("b", 1), ("b", 3)])
    ((error, *rest),) = site.errors('id, trigger, stream, "offset", event')
    assert rest == ["b", None, None, {"gone": "y", "n": 2}]
    site.run("DELETE FROM bad; ALTER TABLE items DROP COLUMN gone")
    site.run(f"CALL weir_retry({error})")
    assert site.logged("b") == [1, 3, 2]


def test_waiting_changes_follow_their_columns_and_no_others(site):
    site.run("CREATE TABLE items (a INTEGER, secret TEXT); CREATE TABLE seen (row JSONB)")
    site.trigger("t", "AFTER COMMIT ON items", "INSERT INTO seen VALUES (to_jsonb(NEW))")
    site.run("ALTER TRIGGER t PAUSE")
    site.run("INSERT INTO items VALUES (5, 'hidden')")
    for change in ("RENAME a TO b", "DROP secret", "ADD note TEXT", "ADD a INTEGER"):
        site.run(f"ALTER TABLE items {change}")
    site.run("INSERT INTO items VALUES (6, 'gone', 7)")
    site.run("ALTER TABLE items DROP note; ALTER TABLE items ADD note TEXT")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="USING"):
        site.run("ALTER TABLE items ALTER b TYPE BIGINT USING b * 100")
    site.run("ALTER TRIGGER t RESUME")
    assert site.column("FROM seen") == [
        {"b": 5, "a": None, "note": None},
        {"b": 6, "a": 7, "note": None},
    ]


@pytest.mark.parametrize("timing", ["INSERT", "COMMIT"])
def test_on_error_pause_stops_at_the_event_and_takes_it_again(weir, site, timing):
    site.journal("events")
    refuse(site, 2, 5)
    site.logger("a", f"AFTER {timing} ON events", PICKY, PAUSING)
    site.logger("b", "AFTER INSERT ON events")
    site.produce("events", [1, 2, 3])
    assert (site.logged("a"), site.logged("b")) == ([1], [1, 2, 3])
    site.run("INSERT INTO events VALUES (4), (5), (6)")
    weir.restart()
    with Site(weir) as again:
        assert again.status("a", "state, lag, last_error") == ("paused", 5, "bad 2")
        again.run("DELETE FROM bad WHERE n = 2; ALTER TRIGGER a RESUME")
        assert again.logged("a") == [1, 2, 3, 4]
        assert again.status("a", "state, last_error") == ("paused", "bad 5")
        again.run("DELETE FROM bad; ALTER TRIGGER a RESUME")
        assert again.logged("a") == again.logged("b") == [1, 2, 3, 4, 5, 6]
        assert (again.status("a"), again.errors()) == ("live", [])


def test_a_paused_trigger_on_a_table_keeps_its_changes_in_order(weir, site):
    site.journal()
    refuse(site, 2)
    site.run("CREATE TABLE items (n INTEGER)")
    site.logger("a", "AFTER COMMIT ON items", PICKY, PAUSING)
    site.run("INSERT INTO items VALUES (1), (2), (3)")
    site.run("INSERT INTO items VALUES (4)")
    assert site.status("a", "state, lag") == ("paused", 3)
    weir.kill()
    weir.start()
    with Site(weir) as again:
        again.run("ALTER TRIGGER a RESUME")
        assert (again.logged("a"), again.status("a")) == ([1], "paused")
        again.run("DELETE FROM bad")
        again.run("ALTER TRIGGER a RESUME; INSERT INTO items VALUES (5)")
        assert again.logged("a") == [1, 2, 3, 4, 5]
        assert again.status("a", "state, lag") == ("live", 0)


def test_a_trigger_can_start_from_the_beginning_and_be_replaced(site):
    site.journal("events")
    site.produce("events", [1])
    site.run("INSERT INTO events VALUES (2)")
    with site.session.transaction():
        site.run("INSERT INTO events VALUES (3)")
        site.logger("a", "AFTER INSERT ON events", clauses="FOR EACH ROW FROM BEGINNING")
        site.run("INSERT INTO events VALUES (4)")
    site.produce("events", [5])
    assert site.logged("a") == [1, 2, 3, 4, 5]
    site.run("ALTER TRIGGER a PAUSE")
    site.produce("events", [6])
    site.function("b", "INSERT INTO log (who, n) VALUES ('b', NEW.n)")
    site.run("CREATE OR REPLACE TRIGGER a AFTER COMMIT ON events FOR EACH ROW EXECUTE FUNCTION b()")
    site.run("ALTER TRIGGER a RESUME")
    assert site.logged("b") == [6]
    site.run("ALTER TRIGGER a RESTART")
    assert site.logged("b") == [6, 1, 2, 3, 4, 5, 6]


def test_pausing_a_trigger_and_writing_its_stream_take_two_transactions(site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    with pytest.raises(psycopg.errors.FeatureNotSupported), site.session.transaction():
        site.run("INSERT INTO events VALUES (1)")
        site.run("ALTER TRIGGER a PAUSE")
    assert (site.status("a"), site.log()) == ("live", [])


def test_no_event_is_missed_or_repeated_while_triggers_are_paused_and_resumed(weir, site):
    site.journal("upstream", "events", options="WITH (partitions = 2)")
    site.run("CREATE TABLE items (n INTEGER)")
    body = "INSERT INTO events VALUES (NEW.n); INSERT INTO items VALUES (NEW.n)"
    site.trigger("relay", "AFTER INSERT ON upstream", body)
    site.logger("a", "AFTER INSERT ON events")
    site.logger("b", "AFTER COMMIT ON events")
    site.logger("c", "AFTER COMMIT ON items")
    done = threading.Event()
    sent = {kind: [] for kind in range(3)}

    def write(kind):
        with Site(weir) as own:
            while not done.is_set():
                n = 3 * len(sent[kind]) + kind
                if kind == 0:
                    own.run(f"INSERT INTO events VALUES ({n})")
                else:
                    own.post("events" if kind == 1 else "upstream", [n])
                sent[kind].append(n)

    writers = [threading.Thread(target=write, args=(kind,)) for kind in sent]
    for writer in writers:
        writer.start()
    draw = random.Random(3)
    try:
        for _ in range(30):
            site.run(f"ALTER TRIGGER {draw.choice('abc')} {draw.choice(['PAUSE', 'RESUME'])}")
            time.sleep(draw.uniform(0, 0.03))
    finally:
        done.set()
        for writer in writers:
            writer.join()
    for trigger in "abc":
        site.run(f"ALTER TRIGGER {trigger} RESUME")
    assert all(sent.values())
    assert site.logged("c") == sent[2]
    for trigger in "ab":
        taken = site.logged(trigger)
        assert {kind: [n for n in taken if n % 3 == kind] for kind in sent} == sent
    assert site.errors() == []


TICK = "INSERT INTO log (who, n) VALUES ('tick', 1)"


def test_a_timer_ticks_at_its_interval_unless_it_is_paused(site):
    site.journal()
    start = time.monotonic()
    site.trigger("tick", "EVERY INTERVAL '50 milliseconds'", TICK, "")
    wait_until(lambda: len(site.log()) >= 5)
    site.run("ALTER TRIGGER tick PAUSE")
    ticks = len(site.log())
    assert ticks <= (time.monotonic() - start) / 0.05
    time.sleep(0.15)
    assert len(site.log()) == ticks
    site.run("ALTER TRIGGER tick RESUME")
    wait_until(lambda: len(site.log()) > ticks)


def test_the_ticks_that_were_missed_while_the_server_was_down_fire_once(weir, site):
    site.run("CREATE TABLE ticks (at TIMESTAMPTZ)")
    body = "INSERT INTO ticks VALUES (now())"
    site.trigger("tick", "EVERY INTERVAL '250 milliseconds'", body, "")
    site.trigger("rare", "EVERY INTERVAL '1 hour'", "RAISE 'early'", "")
    weir.kill()
    time.sleep(1.1)
    weir.start()
    with Site(weir) as again:
        wait_until(lambda: again.column("SELECT count(*) FROM ticks")[0] >= 4)
        times = again.column('SELECT "at" FROM ticks ORDER BY 1')
        # A late tick and the next may be close, but three cannot be.
        assert all((c - a).total_seconds() >= 0.25 for a, c in zip(times, times[2:], strict=False))
        assert again.errors() == []


def test_a_failing_tick_is_kept_and_can_be_retried(site):
    site.journal()
    refuse(site, 1)
    body = f"{TICK}; IF EXISTS (SELECT 1 FROM bad) THEN RAISE 'not now'; END IF"
    site.trigger("tick", "EVERY INTERVAL '20 milliseconds'", body, "")
    error, message = wait_until(lambda: site.errors("id, message"))[0]
    site.run("ALTER TRIGGER tick PAUSE")
    assert (message, site.log()) == ("not now", [])
    site.run("DELETE FROM bad")
    site.run(f"CALL weir_retry({error})")
    assert site.log() == [("tick", 1)]


def test_errors_are_retried_and_discarded_many_at_once(site):
    site.journal("events")
    refuse(site, 1, 2, 3, 4)
    site.logger("a", "AFTER INSERT ON events", PICKY)
    site.produce("events", [1, 2, 3, 4])
    site.run("DELETE FROM bad WHERE n < 4")
    every = "ARRAY(SELECT id FROM weir_errors WHERE {} ORDER BY id)"
    with pytest.raises(psycopg.errors.RaiseException):
        site.run(f"CALL weir_retry({every.format('true')})")
    site.run(f"CALL weir_retry({every.format('message < $$bad 4$$')})")
    assert (site.logged("a"), len(site.errors())) == ([1, 2, 3], 1)
    site.session.execute("CALL weir_discard(%s)", [site.column("SELECT id FROM weir_errors")])
    assert site.errors() == []


def test_a_replacement_of_another_kind_takes_all_that_waits(site):
    site.journal("events")
    site.run("CREATE TABLE items (n INTEGER)")
    site.trigger("a", "AFTER COMMIT ON items", "NULL", "FOR EACH STATEMENT")
    site.run("ALTER TRIGGER a PAUSE")
    site.run("INSERT INTO items VALUES (1), (2), (3)")
    site.function("note", "INSERT INTO log (who, n) VALUES (TG_NAME, NEW.n)")
    replace = "CREATE OR REPLACE TRIGGER {} FOR EACH ROW EXECUTE FUNCTION note()".format
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        site.run(replace("a AFTER INSERT ON items"))
    site.run(replace("a AFTER COMMIT ON items"))
    site.run("ALTER TRIGGER a RESUME")
    assert site.logged("a") == [1, 2, 3]

    site.trigger("b", "AFTER COMMIT ON events", "RAISE 'no'", PAUSING)
    site.run("INSERT INTO events VALUES (4), (5)")
    wait_until(lambda: site.status("b") == "paused")
    site.run(replace("b AFTER INSERT ON events"))
    site.run("ALTER TRIGGER b RESUME")
    assert site.logged("b") == [4, 5]
    wait_until(lambda: site.status("b") == "live")


def test_a_chain_of_triggers_that_are_behind_catches_up_however_it_fans_out(site):
    site.journal("events", "many")
    site.post("events", range(10))
    site.run("CREATE TABLE total (n INTEGER); INSERT INTO total VALUES (0)")
    site.function("a", "INSERT INTO many SELECT i FROM generate_series(1, 15000) i")
    site.function("b", "UPDATE total SET n = n + 1")
    with site.session.transaction():
        for name, source, zone in [("a", "events", "UTC"), ("b", "many", "Asia/Tokyo")]:
            site.run(f"SET LOCAL TIME ZONE '{zone}'")
            site.run(
                f"CREATE TRIGGER {name} AFTER COMMIT ON {source} FOR EACH ROW FROM BEGINNING "
                f"EXECUTE FUNCTION {name}()"
            )
    wait_until(lambda: (site.status("a"), site.status("b")) == ("live", "live"))
    assert site.column("SELECT n FROM total") == [150_000]
