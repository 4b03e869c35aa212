"""The order of a workflow's steps, its limits, and workflows over partitioned tables."""

import random
import time
from collections import defaultdict

import psycopg
import pytest
from helpers import wait_until
from workflow_kit import Site, caught_up

FEEDS = {
    "kafka": lambda site, stream, numbers: site.produce(stream, numbers),
    "sql": lambda site, stream, numbers: [
        site.run(f"INSERT INTO {stream} VALUES ({n})") for n in numbers
    ],
}
SPIN = "WHILE NEW.n = 0 LOOP END LOOP"


def emit(*streams):
    return "; ".join(f"INSERT INTO {stream} VALUES (NEW.n)" for stream in streams)


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_one_inputs_whole_workflow_runs_upstream_first_before_the_next(site, feed):
    site.journal("source", "long1", "long2", "meeting")
    # The last stage gets its first input before the long way has begun.
    site.logger("z_start", "AFTER INSERT ON source", emit("meeting", "long1"))
    site.logger("a_end", "AFTER COMMIT ON meeting")
    site.logger("c_long", "AFTER COMMIT ON long1", emit("long2"))
    site.logger("b_long", "AFTER COMMIT ON long2", emit("meeting"))
    site.logger("y_inline", "AFTER INSERT ON long2")
    feed(site, "source", [1, 2])
    steps = ["z_start", "c_long", "y_inline", "b_long", "a_end", "a_end"]
    assert site.log() == [(step, n) for n in (1, 2) for step in steps]


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_triggers_on_one_source_fire_in_name_order(site, feed):
    site.journal("source", "onward")
    site.logger("d", "AFTER COMMIT ON source", emit("onward"))
    site.logger("b", "AFTER INSERT ON source")
    site.logger("c", "AFTER COMMIT ON source")
    site.logger("a", "AFTER INSERT ON source")
    site.logger("e", "AFTER COMMIT ON onward")
    feed(site, "source", [1, 2])
    assert site.log() == [(step, n) for n in (1, 2) for step in "abcde"]


def test_a_follow_up_sees_the_whole_commit_and_nothing_that_was_rolled_back(site):
    site.journal()
    site.run("CREATE TABLE items (n INTEGER PRIMARY KEY)")
    body = "INSERT INTO log (who, n) SELECT TG_OP, count(*) FROM items"
    site.trigger("a", "AFTER COMMIT ON items", body)
    with site.session.transaction():
        site.run("INSERT INTO items VALUES (1), (2)")
        with site.session.transaction(force_rollback=True):
            site.run("INSERT INTO items VALUES (3)")
        site.run("DELETE FROM items WHERE n = 1")
        assert site.log() == []
    assert site.log() == [("INSERT", 1), ("INSERT", 1), ("DELETE", 1)]


@pytest.fixture
def limited(start_weir):
    flags = ("--max-transaction-time", "300ms", "--max-cascade-depth", 40, "--memory", "256MiB")
    with Site(start_weir(*flags)) as site:
        site.journal("events", "others")
        yield site


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_an_endless_chain_of_follow_ups_stops_at_the_depth_limit(limited, feed):
    limited.logger("a", "AFTER COMMIT ON events", "INSERT INTO events VALUES (NEW.n + 1)")
    feed(limited, "events", [1])
    assert limited.logged("a") == list(range(1, 41))
    assert limited.errors("sqlstate, event") == [("54001", {"n": 41})]


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_an_exploding_workflow_is_undone_and_kept_as_one_error(limited, feed):
    limited.logger("a", "AFTER COMMIT ON events", emit("events", "events", "events"))
    feed(limited, "events", [1])
    assert limited.log() == []
    assert limited.column("SELECT n FROM events") == [1]
    ((sqlstate, event),) = limited.errors("sqlstate, event")
    assert sqlstate in ("57014", "53200") and event == {"n": 1}


def test_a_trigger_that_feeds_itself_while_behind_is_paused(limited):
    limited.post("events", [1])
    limited.logger("a", "AFTER INSERT ON events", emit("events"), "FOR EACH ROW FROM BEGINNING")
    wait_until(lambda: limited.status("a") == "paused")
    assert "without end" in limited.status("a", "last_error")


def test_an_endless_loop_holds_up_no_other_stream_and_no_other_namespace(start_weir):
    weir = start_weir("--max-transaction-time", "2s")
    with Site(weir) as site, Site(weir, "shop") as shop:
        site.journal("events", "others")
        site.logger("a", "AFTER INSERT ON events", SPIN)
        site.run("CREATE TABLE apart (n INTEGER)")
        site.trigger("b", "AFTER INSERT ON others", "INSERT INTO apart VALUES (NEW.n)")
        shop.run("CREATE STREAM orders (n INTEGER)")
        shop.run("CREATE TABLE sold (n INTEGER)")
        shop.trigger("c", "AFTER INSERT ON orders", "INSERT INTO sold VALUES (NEW.n)")
        shop.post("orders", [0])
        assert shop.column("SELECT n FROM sold") == [0]

        site.post("events", [0, 1])
        shop.post("orders", [1])
        site.post("events", [2])
        assert shop.column("SELECT n FROM sold ORDER BY n") == [0, 1]
        assert site.rows("SELECT * FROM apart") == []
        site.run("SET weir.allow_stale = on")
        assert (site.errors(), site.log()) == ([], [])
        site.run("RESET weir.allow_stale")
        assert site.logged("a") == [1, 2]
        assert site.errors() == [("a", 0, "57014")]


def test_workflows_that_reach_into_each_others_namespaces_run_each_event_once(weir):
    with Site(weir, "north") as north, Site(weir, "south") as south:
        for site in (north, south):
            site.journal("events")
        for site, other in ((north, south), (south, north)):
            note = f"INSERT INTO {other.schema}.log (who, n) VALUES (''away'', $1)"
            site.logger("home", "AFTER COMMIT ON events", f"EXECUTE '{note}' USING NEW.n")
        for first in range(0, 600, 100):
            for site in (north, south):
                site.post("events", range(first, first + 100))
        for site in (north, south):
            assert site.logged("home") == site.logged("away") == list(range(600))


def test_triggers_wait_out_a_full_disk(small_disk, start_on_small_disk):
    with Site(start_on_small_disk()) as site:
        site.journal("events")
        site.run("CREATE TABLE wide (padding TEXT)")
        slow = "PERFORM pg_sleep(0.01); INSERT INTO wide VALUES (repeat('x', 100000))"
        site.logger("a", "AFTER INSERT ON events", slow)
        site.post("events", range(60))
        small_disk.fill()
        wait_until(lambda: "triggers cannot go on" in site.server.log)
        small_disk.free()
        assert caught_up(site.session, "SELECT n FROM log ORDER BY place") == [
            (n,) for n in range(60)
        ]
        assert site.errors() == []


def test_a_stop_interrupts_a_step_and_is_not_its_failure(start_weir):
    weir = start_weir("--max-transaction-time", "10m")
    with Site(weir) as site:
        site.journal("events")
        site.logger("a", "AFTER INSERT ON events", SPIN)
        site.post("events", [0, 1])
        site.run("SET statement_timeout = '100ms'")
        with pytest.raises(psycopg.errors.QueryCanceled):
            site.log()
    weir.restart("--max-transaction-time", "100ms")
    with Site(weir) as site:
        assert (site.logged("a"), site.errors()) == ([1], [("a", 0, "57014")])


PARTITIONED = """
CREATE STREAM moves (account BIGINT, other BIGINT, amount BIGINT) WITH (partitions = 2);
CREATE STREAM applied (account BIGINT, digest BIGINT);
CREATE TABLE accounts (id BIGINT PRIMARY KEY, digest BIGINT NOT NULL CHECK (digest >= 0))
  PARTITION BY HASH (id);
CREATE FUNCTION mix(account BIGINT, amount BIGINT) RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
  result BIGINT;
BEGIN
  INSERT INTO accounts VALUES (account, amount)
    ON CONFLICT (id) DO UPDATE SET digest = (accounts.digest * 31 + amount) % 1000003
    RETURNING digest INTO result;
  RETURN result;
END $$;
"""


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE accounts SET digest = 0",
        "UPDATE accounts SET digest = 0 WHERE id = NEW.other",
        "DELETE FROM accounts WHERE id = NEW.account + 1",
        "PERFORM sum(digest) FROM accounts",
        "INSERT INTO accounts VALUES (7, 0)",
    ],
)
def test_a_trigger_that_would_cross_partitions_is_refused_with_its_line(site, statement):
    site.run(PARTITIONED)
    body = f"DELETE FROM accounts WHERE id = NEW.account;\n{statement}"
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='"accounts" at line 5 of'):
        site.trigger("a", "AFTER INSERT ON moves", body)
    assert site.rows("SELECT name FROM weir_triggers") == []


def test_the_key_is_followed_into_the_functions_that_a_trigger_calls(site):
    site.run(PARTITIONED)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="line 5 of function mix"):
        site.trigger("a", "AFTER INSERT ON moves", "PERFORM mix(NEW.account, 1), mix(NEW.other, 1)")


@pytest.mark.parametrize("hands_on", [False, True], ids=["one key", "then another"])
def test_a_partitioned_workflow_keeps_each_keys_order_across_a_crash(start_weir, hands_on):
    weir = start_weir("--shards", 4)
    draw = random.Random(2)
    moves = [(draw.randrange(50), draw.randrange(-1, 500)) for _ in range(6000)]
    with Site(weir) as site:
        site.run(PARTITIONED)
        target = "NEW.other" if hands_on else "NEW.account"
        body = f"INSERT INTO applied VALUES ({target}, mix(NEW.account, NEW.amount))"
        site.trigger("a", "AFTER INSERT ON moves", body)
        if hands_on:
            site.trigger("b", "AFTER COMMIT ON applied", "PERFORM mix(NEW.account, NEW.digest)")
        events = [{"account": one, "other": (one * 7) % 50, "amount": n} for one, n in moves]
        site.produce("moves", events, partition=1)
    time.sleep(draw.uniform(0, 0.02))
    weir.kill()
    weir.start()

    digests, applied = {}, defaultdict(list)

    def mix(account, amount):
        digests[account] = (digests.get(account, 0) * 31 + amount) % 1000003
        return digests[account]

    for account, amount in moves:
        if amount < 0:
            continue
        target = (account * 7) % 50 if hands_on else account
        applied[target].append(mix(account, amount))
        if hands_on:
            mix(target, applied[target][-1])
    with Site(weir) as site:
        assert dict(caught_up(site.session, "SELECT * FROM accounts")) == digests
        emitted = defaultdict(list)
        for account, digest in site.rows("SELECT * FROM applied ORDER BY _offset"):
            emitted[account].append(digest)
        assert emitted == applied
        failed = sorted(offset for (offset,) in site.errors('"offset"'))
        assert failed == [offset for offset, (_, amount) in enumerate(moves) if amount < 0]


@pytest.mark.parametrize(
    "change",
    ["ADD COLUMN more TEXT", "DROP COLUMN note", "ALTER COLUMN n TYPE NUMERIC(30, 2)"],
)
def test_follow_ups_outlast_a_change_of_columns_before_the_commit(site, change):
    site.journal()
    site.run("CREATE TABLE items (note TEXT, n INTEGER)")
    site.logger("a", "AFTER COMMIT ON items", "IF NEW.n = 2 THEN RAISE 'no'; END IF")
    with site.session.transaction():
        site.run("INSERT INTO items VALUES (repeat('x', 40), 1), ('y', 2)")
        site.run(f"ALTER TABLE items {change}")
        site.run("INSERT INTO items (n) VALUES (3)")
    assert site.logged("a") == [1, 3]
    assert site.errors("event") == [({"note": "y", "n": 2},)]


def test_follow_ups_outlast_another_sessions_change_of_their_stream(weir, site):
    site.journal("events")
    site.logger("a", "AFTER COMMIT ON events", "PERFORM to_jsonb(NEW)")
    with Site(weir) as other, site.session.transaction():
        site.run("INSERT INTO events VALUES (1)")
        other.run("ALTER STREAM events ADD COLUMN more TEXT")
        site.run("INSERT INTO events VALUES (2, 'x')")
    assert site.logged("a") == [1, 2]


GREEDY = {
    "its changes": "FOR i IN 1..99000 LOOP INSERT INTO bulk VALUES (i, repeat('x', 500)); END LOOP",
    "errors of its follow-ups": "INSERT INTO picky SELECT i FROM generate_series(1, 150000) i",
    "a paused trigger's backlog": "INSERT INTO held SELECT i FROM generate_series(1, 200000) i",
}


@pytest.mark.parametrize("greed", GREEDY.values(), ids=GREEDY)
def test_an_input_that_leaves_too_much_behind_fails_alone(start_weir, greed):
    with Site(start_weir("--memory", "128MiB")) as site:
        site.journal("events")
        site.run("CREATE TABLE bulk (n INTEGER, padding TEXT)")
        site.run("CREATE TABLE picky (n INTEGER); CREATE TABLE held (n INTEGER)")
        site.trigger("b", "AFTER COMMIT ON picky", "RAISE '%', repeat('x', 1000)")
        site.logger("c", "AFTER COMMIT ON held")
        site.run("ALTER TRIGGER c PAUSE")
        site.logger("a", "AFTER INSERT ON events", f"IF NEW.n = 2 THEN {greed}; END IF")
        site.produce("events", [1, 2, 3])
        assert caught_up(site.session, "SELECT n FROM log ORDER BY place") == [(1,), (3,)]
        assert site.errors() == [("a", 1, "54000")]


def test_a_read_waits_for_a_trigger_whose_output_stream_is_new(site):
    site.journal("events", "copies")
    site.trigger(
        "a", "AFTER INSERT ON events", f"PERFORM sum(i) FROM range(300000) t (i); {emit('copies')}"
    )
    site.produce("events", [1])
    assert site.column("SELECT n FROM copies") == [1]
    site.run("DROP STREAM copies")
    site.run("CREATE STREAM copies (n INTEGER)")
    for n in range(2, 6):
        site.produce("events", [n] * 5)
        assert site.column("SELECT count(*) FROM copies") == [5 * (n - 1)]
