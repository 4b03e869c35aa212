"""Which records reach a stream's triggers, in what order, and what a read then sees."""

import random
import threading
import time

import psycopg
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions
from helpers import admin_client, create_stream, delete_stream, wait_until
from workflow_kit import Site


def test_a_read_after_an_acknowledgement_sees_what_the_triggers_did(site):
    site.journal("events", options="WITH (partitions = 3)")
    site.logger("a", "AFTER INSERT ON events")
    for n in range(150):
        site.post("events", [n], f"?partition={n % 3}")
        assert site.column("SELECT max(n) FROM log") == [n]


def test_a_new_trigger_or_window_starts_at_the_present_end(site):
    site.journal("events")
    site.produce("events", [1, 2])
    site.run("INSERT INTO events VALUES (3)")
    site.logger("a", "AFTER INSERT ON events")
    site.produce("events", [4])
    site.run("CREATE WINDOW recent ON events ROWS 10 SLIDE 1")
    site.produce("events", [5])
    site.run("INSERT INTO events VALUES (6)")
    assert site.logged("a") == [4, 5, 6]
    assert site.column("SELECT n FROM recent ORDER BY n") == [5, 6]


def test_events_of_all_partitions_and_streams_come_in_commit_order(site):
    site.journal("one", "two", options="WITH (partitions = 4)")
    for stream in ("one", "two"):
        site.logger(stream, f"AFTER INSERT ON {stream}")
    site.run("ALTER TRIGGER one PAUSE; ALTER TRIGGER two PAUSE")
    draw, sent = random.Random(1), []
    # Enough for several reads, each of which gives only some of the partitions a share.
    padding = b" " * 30_000
    producer = site.producer(linger_ms=0)
    for n in range(250):
        sent.append((draw.choice(["one", "two"]), n))
        record = b'{"n": %d}' % n + padding * draw.randrange(3)
        site.produce(sent[-1][0], [record], producer, partition=draw.choice([0, 0, 0, 1, 2, 3]))
    site.run("ALTER TRIGGER one RESUME; ALTER TRIGGER two RESUME")
    assert site.log() == sent


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_large_compressed_batches_are_taken_whole(site, codec):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    site.produce("events", range(6000), site.producer(compression_type=codec, linger_ms=50))
    assert site.logged("a") == list(range(6000))


def transactional(site, name):
    producer = site.producer(transactional_id=name)
    producer.init_transactions(30)
    return producer


def test_a_kafka_transaction_counts_from_its_commit_also_across_a_crash(weir, site):
    site.journal("events")
    first, second, third = (transactional(site, name) for name in "abc")
    first.begin_transaction()
    site.produce("events", [1], first)
    site.logger("a", "AFTER INSERT ON events")
    for producer, n in ((second, 2), (third, 3)):
        producer.begin_transaction()
        site.produce("events", [n], producer)
    site.produce("events", [4])
    assert site.logged("a") == [4]
    third.abort_transaction(30)
    site.produce("events", [5], second)
    second.commit_transaction(30)
    assert site.logged("a") == [4, 2, 5]
    weir.kill()
    weir.start()
    with Site(weir) as again:
        again.post("events", [6])
        first.commit_transaction(30)
        assert again.logged("a") == [4, 2, 5, 6, 1]
        assert again.errors() == []


def test_interleaved_transactions_larger_than_a_read_arrive_once(site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    producers = [transactional(site, name) for name in "abc"]
    for producer in producers:
        producer.begin_transaction()
    for n in range(36):
        site.produce("events", [b'{"n": %d}' % n + b" " * 400_000], producers[n % 3])
    producers[2].commit_transaction(30)
    producers[1].abort_transaction(30)
    producers[0].commit_transaction(30)
    expected = [*range(2, 36, 3), *range(0, 36, 3)]
    assert site.logged("a") == expected
    site.run("ALTER TRIGGER a RESTART")
    assert site.logged("a") == expected * 2


def test_a_crash_in_the_middle_of_a_kafka_transactions_events_repeats_none(weir, site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events", "PERFORM pg_sleep(0.002)")
    early, late = (transactional(site, name) for name in "ab")
    for producer, first in ((late, 100), (early, 0)):
        producer.begin_transaction()
        for start in (first, first + 50):
            site.produce("events", range(start, start + 50), producer)
    early.commit_transaction(30)
    late.commit_transaction(30)
    site.run("SET weir.allow_stale = on")
    wait_until(site.log)
    weir.kill()
    weir.start()
    with Site(weir) as again:
        assert again.logged("a") == list(range(200))


def test_a_statement_trigger_takes_each_batch_as_one_transaction(site):
    site.journal("events")
    site.trigger(
        "sums",
        "AFTER INSERT ON events REFERENCING NEW TABLE AS batch",
        "INSERT INTO log (who, n) SELECT 'sums', sum(n) FROM batch",
        "FOR EACH STATEMENT",
    )
    site.logger("rows", "AFTER INSERT ON events", "PERFORM 1 / NEW.n")
    for batch in ([1, 2], [3, 0, 4], range(1, 3001)):
        site.post("events", batch)
    assert site.logged("sums")[0] == 3
    assert sum(site.logged("sums")[1:]) == sum(range(1, 3001))
    assert site.logged("rows") == [1, 2, *range(1, 3001)]
    assert site.errors('trigger, "offset", event') == [("rows", 2, [{"n": 3}, {"n": 0}, {"n": 4}])]


def test_a_stream_without_a_schema_has_the_columns_that_were_inferred(site):
    site.journal()
    site.produce("loose", [{"n": 1, "tags": ["x"], "at": "2026-01-01T00:00:00Z"}])
    site.logger("a", "AFTER INSERT ON loose")
    site.produce("loose", [{"n": 2, "new": True}, {"n": "three"}, b"\xff not json", {"tags": []}])
    assert site.logged("a") == [2, None]
    assert site.errors() == [("a", 2, "22000"), ("a", 3, "22000")]
    assert site.errors("event")[0] == ('{"n": "three"}',)


@pytest.mark.parametrize("stored_as", ["avro", "protobuf"])
def test_binary_formats_and_keys_are_decoded(site, stored_as):
    site.run(
        "CREATE STREAM typed (id BIGINT NOT NULL, price DECIMAL(9, 2), tags TEXT[])"
        f" WITH (format = '{stored_as}', key = 'id')"
    )
    site.run("CREATE TABLE copies (id BIGINT, price DECIMAL(9, 2), tags TEXT[])")
    site.trigger("a", "AFTER INSERT ON typed", "INSERT INTO copies VALUES (NEW.*)")
    site.post("typed", [{"id": 1, "price": 2.5, "tags": ["x", "y"]}, {"id": 2, "tags": ["z"]}])
    assert site.rows("SELECT * FROM copies ORDER BY id") == site.rows("FROM typed ORDER BY id")


def test_dedupe_hides_from_triggers_what_it_hides_from_queries(weir, site):
    site.journal("events", options="WITH (dedupe = 'n', partitions = 2)")
    site.produce("events", [1])
    site.run("INSERT INTO events VALUES (2)")
    site.logger("a", "AFTER INSERT ON events")
    site.logger("b", "AFTER COMMIT ON events")
    site.produce("events", [1, 2, 3, 3, None], partition=1)
    site.run("INSERT INTO events VALUES (3), (4), (4), (1)")
    weir.restart()
    with Site(weir) as again:
        again.produce("events", [4, 3, None, 5], partition=0)
        assert again.logged("a") == again.logged("b") == [3, None, 4, None, 5]
        again.run("DELETE FROM log; ALTER TRIGGER a RESTART")
        shown = again.column("SELECT n FROM events ORDER BY n")
        assert again.column("SELECT n FROM log ORDER BY n") == shown


def test_a_value_may_come_again_after_the_dedupe_window(site):
    site.journal("events", options="WITH (dedupe = 'n', dedupe_window = '300 milliseconds')")
    site.logger("a", "AFTER INSERT ON events")
    site.post("events", [1, 1, 2])
    time.sleep(0.35)
    site.post("events", [1, 1])
    assert site.logged("a") == site.column("SELECT n FROM events ORDER BY _offset") == [1, 2, 1]


def test_triggers_follow_new_partitions_and_columns(weir, site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    site.post("events", [1])
    admin = admin_client(weir)
    admin.create_partitions([NewPartitions("events", 3)])["events"].result(30)
    site.post("events", [2], "?partition=2")
    assert site.logged("a") == [1, 2]
    site.run("ALTER STREAM events ADD COLUMN more INTEGER")
    site.function("a", "INSERT INTO log (who, n) VALUES ('a', NEW.n + NEW.more)")
    site.post("events", [{"n": 3, "more": 10}], "?partition=1")
    assert site.logged("a") == [1, 2, 13]


def test_a_deleted_stream_leaves_its_trigger_idle_until_it_is_restored(weir, site):
    site.journal("events", "others")
    site.logger("a", "AFTER INSERT ON events")
    site.logger("b", "AFTER INSERT ON others")
    site.post("events", [1])
    assert site.logged("a") == [1]
    delete_stream(weir, "events")
    site.post("others", [2])
    assert site.logged("b") == [2]
    site.run("DROP TRIGGER b")
    weir.restart()
    with Site(weir) as again:
        for n in range(3, 10):
            again.run("UNDROP STREAM events")
            again.post("events", [n])
            assert again.logged("a") == [1, *range(3, n + 1)]
            delete_stream(weir, "events")


def test_records_that_were_trimmed_unread_are_reported(weir, site):
    site.journal("events")
    site.logger("a", "AFTER INSERT ON events")
    site.post("events", [0, 1])
    site.run("ALTER TRIGGER a PAUSE")
    site.post("events", [2, 3])
    site.post("events", [4, 5, 6])
    admin = admin_client(weir)
    for trimming in admin.delete_records([TopicPartition("events", 0, 5)]).values():
        trimming.result(30)
    site.run("ALTER TRIGGER a RESUME")
    assert site.logged("a") == [0, 1, 5, 6]
    ((error, message),) = site.errors("id, message")
    assert "offsets 2 to 4 were removed" in message
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        site.run(f"CALL weir_retry({error})")


def test_a_change_feed_cannot_have_a_trigger(site):
    site.journal("feed", options="WITH (envelope = 'debezium')")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="change feed"):
        site.logger("a", "AFTER INSERT ON feed")


def test_a_trigger_that_queries_a_stream_finds_what_earlier_events_emitted(site):
    site.journal("events", "copies")
    site.trigger(
        "a",
        "AFTER INSERT ON events",
        "INSERT INTO log (who, n) SELECT 'a', count(*) FROM copies;"
        " INSERT INTO copies VALUES (NEW.n)",
    )
    site.post("events", range(5))
    assert site.logged("a") == list(range(5))


def test_a_step_that_queries_a_stream_finds_its_own_workflows_events(site):
    site.journal("events", "copies")
    count = "INSERT INTO log (who, n) SELECT TG_NAME, sum(n) FROM copies"
    site.trigger("a", "AFTER INSERT ON events", f"INSERT INTO copies VALUES (NEW.n); {count}")
    site.trigger("b", "AFTER COMMIT ON copies", count)
    site.post("events", [1, 2])
    with site.session.transaction():
        site.run("INSERT INTO events VALUES (4)")
        site.run("INSERT INTO events VALUES (8)")
    assert (site.logged("a"), site.logged("b")) == ([1, 3, 7, 15], [1, 3, 15, 15])


def test_a_failing_event_with_nested_values_is_kept_whole(site):
    site.journal()
    event = {"n": 1, "odd key": {"Deep": [{"x": 1.5}], "at": "2026-01-01"}, "mixed": [1, "a"]}
    site.produce("loose", [event])
    site.run("CREATE TABLE seen (event JSONB)")
    body = "ASSERT EXISTS (SELECT 1 FROM log); INSERT INTO seen VALUES (to_jsonb(NEW))"
    site.trigger("a", "AFTER INSERT ON loose", body)
    site.trigger("b", "AFTER COMMIT ON loose", body)
    site.produce("loose", [event])
    errors = site.errors("id, event")
    assert [shown for _, shown in errors] == [event, event]
    site.run("INSERT INTO log (n) VALUES (0)")
    for error, _ in errors:
        site.run(f"CALL weir_retry({error})")
    assert site.column("SELECT event FROM seen") == [event, event]


def test_a_trigger_runs_in_the_time_zone_of_its_creation(site):
    site.journal("east", "west")
    for stream, zone in (("east", "Asia/Tokyo"), ("west", "America/Lima")):
        site.run(f"SET TimeZone = '{zone}'")
        hour = "extract(hour FROM to_timestamp(NEW.n))"
        body = f"INSERT INTO log (who, n) VALUES ('{stream}', {hour})"
        site.trigger(stream, f"AFTER INSERT ON {stream}", body)
    for stream in ("east", "west", "east"):
        site.post(stream, [0])
    assert site.log() == [("east", 9), ("west", 19), ("east", 9)]


def test_waiting_over_http_tells_what_the_triggers_did_with_these_records(weir, site):
    site.journal("events", "onward")
    site.logger("first", "AFTER INSERT ON events", "INSERT INTO onward VALUES (10 / NEW.n)")
    site.logger("second", "AFTER COMMIT ON onward", "ASSERT NEW.n <> 5, 'five'")
    site.logger("resting", "AFTER INSERT ON events")
    site.run("ALTER TRIGGER resting PAUSE")
    site.post("events", [0, 1])
    done = threading.Event()

    def write_others():
        while not done.is_set():
            site.post("events", [1])

    other = threading.Thread(target=write_others)
    other.start()
    try:
        answer = site.post("events", [1, 0, 2], "?wait=true")
    finally:
        done.set()
        other.join()
    first = answer["partitions"][0]["first_offset"]
    ids = site.column("SELECT id FROM weir_errors ORDER BY id")

    def error(number, sqlstate, message):
        place = {"id": ids[number], "partition": 0, "offset": first + number}
        return [place | {"sqlstate": sqlstate, "message": message}]

    assert "pending" not in answer
    assert answer["triggers"] == [
        {
            "name": "first",
            "fired": 3,
            "paused": False,
            "errors": error(1, "22012", "division by zero"),
        },
        {"name": "resting", "fired": 0, "paused": True, "errors": []},
        {"name": "second", "fired": 2, "paused": False, "errors": error(2, "P0004", "five")},
    ]
    create_stream(weir, "plain")
    assert site.post("plain", [1], "?wait=true")["triggers"] == []


def test_retention_by_consumption_waits_for_a_trigger(site):
    site.journal("events", options="WITH (\"weir.retention.consumed\" = 'true')")
    site.logger("a", "AFTER INSERT ON events")
    site.post("events", [1, 2])
    site.run("ALTER TRIGGER a PAUSE")
    site.post("events", [3])
    site.run("VACUUM events")
    assert site.column("SELECT n FROM events") == [3]
    site.run("ALTER TRIGGER a RESUME")
    wait_until(lambda: site.status("a") == "live")
    assert (site.logged("a"), site.errors()) == ([1, 2, 3], [])
