"""DELETE: its grammar against PostgreSQL's, and what it does where records hide each other."""

import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from helpers import run_weir, wait_until
from http_client import ok
from kafka_protocol import Client, batch
from psycopg import errors
from schemas import unique_name
from share_protocol import ACCEPT, Queue, verdict
from stored import Writer, commit_offsets, consumed, consumer_of, held, record_of, sql
from tables import Tables
from test_change_feeds import FORMATS, make_feed

COMPACT = {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"}


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def delete(db, statement, parameters=None):
    """The count in the statement's tag."""
    db.notices.clear()
    return db.session.execute(f"DELETE FROM {statement}", parameters).rowcount


def offsets(db, stream):
    return db.column(f"SELECT _offset FROM history({stream}) ORDER BY 1")


def test_it_does_what_postgres_does(pair):
    pair.create("id int, kind text, due date", "partitions = 3")
    pair.create("id int, why text", name="@_gone")
    pair.run(
        "INSERT INTO @ SELECT n, 'k' || n % 7, DATE '2026-01-01' + n::int"
        " FROM generate_series(1, 90) n"
    )
    pair.run("INSERT INTO @ VALUES (91, NULL, NULL)")
    pair.run("INSERT INTO @_gone VALUES (3, 'a'), (3, 'a'), (4, 'b'), (5, 'c'), (6, 'd'), (8, 'e')")
    statements = """
        DELETE FROM @ WHERE id = 1
        DELETE FROM @ WHERE id = 1
        delete from ONLY public.@ where public.@.id = 2
        DELETE FROM @ * AS t USING @_gone g WHERE t.id = g.id AND why = 'a'
        DELETE FROM @ t USING @_gone a JOIN @_gone b USING (id), (SELECT 'b' AS w) c \
            WHERE t.id = a.id AND b.why = w
        DELETE FROM @ WHERE id IN (SELECT id FROM @_gone WHERE why = 'c')
        DELETE FROM @ WHERE EXISTS (SELECT 1 FROM @_gone g WHERE g.id = @.id AND why = 'd')
        WITH @ AS (SELECT 8 AS id) DELETE FROM @ WHERE id IN (SELECT id FROM @)
        WITH RECURSIVE r(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM r WHERE n < 12) \
            DELETE FROM @ USING r WHERE id = n
        DELETE FROM @ WHERE id = (SELECT max(id) FROM @ WHERE kind <> 'k0')
        DELETE FROM @ WHERE kind IS NULL OR id / 10 = 2
        DELETE FROM @ WHERE NULL
        DELETE FROM @ WHERE 100 / (id - 50) > 0
        DELETE FROM @ WHERE absent = 1
        DELETE FROM @ t WHERE @.id = 1
        DELETE FROM @ WHERE count(*) > 1
        DELETE FROM @ WHERE id > 0 LIMIT 1
        DELETE FROM @ WHERE id > 0 ORDER BY id
        DELETE FROM @ WHERE id > 0 GROUP BY id
        DELETE FROM @ WHERE id > 0 UNION SELECT 1
        DELETE FROM @ t u
        DELETE FROM @, @_gone
        DELETE FROM @ WHERE
        DELETE @
        DELETE FROM absent
        PREPARE by_kind_@ AS DELETE FROM @ WHERE kind = $1 AND id > $2
        EXECUTE by_kind_@('k3', 40)
        EXECUTE by_kind_@('k4', 60)
    """
    for statement in statements.strip().splitlines():
        pair.run(statement)
        pair.run("SELECT * FROM @ ORDER BY id")
    for day in ("2026-02-10", "2026-02-20"):
        pair.run("DELETE FROM @ WHERE due < %s AND id = ANY(%s)", [day, [31, 33, 45]], prepare=True)
    assert pair.run("DELETE FROM @")[1] == "DELETE 56"
    pair.run("SELECT * FROM @")


def test_what_it_cannot_do_is_refused_and_erases_nothing(db):
    run = db.session.execute
    run("CREATE STREAM safe (n int); CREATE VIEW safe_view AS FROM safe")
    run("INSERT INTO safe VALUES (1)")
    endless = "DELETE FROM safe USING range(1e12::bigint) r(i) WHERE i % 7 = n"
    for statement, error in {
        "DELETE FROM safe RETURNING n": errors.FeatureNotSupported,
        "DELETE FROM safe WHERE CURRENT OF c": errors.FeatureNotSupported,
        "EXPLAIN ANALYZE DELETE FROM safe": errors.FeatureNotSupported,
        "DELETE FROM safe_view": errors.WrongObjectType,
        "DELETE FROM weir_streams": errors.WrongObjectType,
        'DELETE FROM "SAFE"': errors.UndefinedTable,
        "DELETE FROM history(safe)": errors.SyntaxError,
        "DELETE FROM safe WHERE n = 1 USING SAMPLE 1": errors.SyntaxError,
        "DELETE FROM safe USING read_csv('x')": errors.InsufficientPrivilege,
        "BEGIN; DELETE FROM safe": errors.ActiveSqlTransaction,
        "INSERT INTO safe VALUES (2); DELETE FROM safe": errors.ActiveSqlTransaction,
        "BEGIN READ ONLY; DELETE FROM safe": errors.ReadOnlySqlTransaction,
        f"SET statement_timeout = 50; {endless}": errors.QueryCanceled,
    }.items():
        with pytest.raises(error):
            run(statement)
        run("ROLLBACK")
        assert db.rows("FROM safe") == [(1,)], statement
    with pytest.raises(errors.UndefinedColumn) as refused:
        run("DELETE FROM safe WHERE n = absent")
    assert refused.value.diag.statement_position == "28"


def test_a_query_with_a_column_called_delete_erases_nothing(db):
    db.session.execute("CREATE STREAM marks (n int, delete int); INSERT INTO marks VALUES (1, 2)")
    for start in ["WITH c AS (SELECT 1)", "WITH c(a) AS (SELECT 1), delete AS (SELECT 2)"]:
        assert db.rows(f"{start} SELECT *, delete FROM marks") == [(1, 2, 2)]
        assert db.rows(f"{start} SELECT (n) AS delete FROM marks") == [(1,)]
    assert db.session.execute(f"{start} DELETE FROM marks WHERE delete = 2").rowcount == 1


def test_an_open_transaction_cannot_bring_an_older_version_back(db):
    db.session.execute("CREATE STREAM versions (n int) WITH (key = 'n', compact = true)")
    writer = Writer(db.server, unique_name("versions"))
    db.send("versions", {"n": 0}, key="earlier")
    writer.write("versions", ("k", {"n": 1}))
    db.send("versions", {"n": 7}, key="k")
    assert delete(db, "versions WHERE n = 0") == 1
    with pytest.raises(errors.SerializationFailure):
        delete(db, "versions WHERE n = 7")
    writer.commit()
    assert delete(db, "versions WHERE n = 7") == 1
    assert db.rows("FROM history(versions)") == []


def test_records_that_do_not_decode_are_searched_as_text(db):
    db.create("garbled")
    db.send("garbled", {"n": 1}, b"\xff" + '"jürgen"'.encode())
    assert delete(db, """garbled WHERE contains(decode(_value, 'replace'), '"jürgen"')""") == 1


def test_names_system_columns_and_http(db):
    db.create("db1.shop.items", 2)
    db.send("db1.shop.items", *({"id": n, "ID": -n} for n in range(6)), partition=1)
    db.send("db1.shop.items", b"not json", key="k", headers={"who": "me"}, partition=0)
    assert delete(db, """'db1.shop.items' WHERE "ID" = -1""") == 1
    assert any("1 record read" in notice for notice in db.notices)
    assert delete(db, 'db1."shop.items" WHERE _partition = 1 AND _offset = 0') == 1
    assert delete(db, """db1."shop.items" WHERE _error NOTNULL AND _headers[1].key = 'who'""") == 1
    request = {"sql": "DELETE FROM 'db1.shop.items' WHERE id > $1", "parameters": [3]}
    assert "DELETE 2" in ok(db.server, "POST", "/v1/sql", request).values()
    assert db.rows('SELECT _offset, id FROM db1."shop.items"') == [(2, 2), (3, 3)]

    db.create("opaque")
    db.send("opaque", b"\xff1", b"\xff2")
    assert delete(db, "opaque WHERE _value = %s", [b"\xff1"]) == 1
    assert run_weir(db.server, "sql", "-c", "DELETE FROM opaque").stdout.strip() == b"DELETE 1"


def test_scattered_records_go_in_several_portions(db):
    db.session.execute("CREATE STREAM many (n int) WITH (partitions = 2)")
    db.session.execute("INSERT INTO many SELECT range FROM range(600000)")
    before = db.rows("SELECT count(*), sum(n), sum(_offset) FROM many WHERE _offset % 2 = 1")
    assert delete(db, "many WHERE _offset % 2 = 0") == 600000 - before[0][0]
    assert db.rows("SELECT count(*), sum(n), sum(_offset) FROM many") == before


@pytest.mark.parametrize("key", ["'id'", "'id, region'", "'id', key_format = 'avro'"])
def test_a_compacted_stream_loses_old_versions_and_tombstones(db, key):
    name = unique_name("users")
    run = db.session.execute
    run(
        f"""CREATE STREAM {name} (id bigint, region text, email text)
        WITH (key = {key}, compact = true, min.compaction.lag.ms = 3600000)"""
    )
    columns = "id, region" if "region" in key else "id"

    def write(id_, email):
        if email:
            return run(f"INSERT INTO {name} VALUES (%s, 'eu', %s)", [id_, email])
        values = columns.replace("id", str(id_)).replace("region", "'eu'")
        return run(f"INSERT INTO {name} ({columns}, _value) VALUES ({values}, NULL)")

    for version in [(1, "a"), (1, "b"), (2, "b"), (2, "c"), (3, "b"), (3, None), (4, None)]:
        write(*version)
    write(5, "d")
    write(5, None)
    assert delete(db, f"{name} WHERE email IS NULL OR email NOT IN ('a', 'b', 'c', 'd')") == 0
    for condition in [
        "NOT (id < 0 OR email IS NOT NULL)",
        "CASE WHEN id > 0 THEN email IS NULL END",
        f"NOT EXISTS (FROM history({name}) h(i, r, e) WHERE i = u.id AND e = u.email)",
    ]:
        assert delete(db, f"{name} u WHERE {condition}") == 0
    assert offsets(db, name) == list(range(9))
    assert delete(db, f"{name} WHERE email = 'b'") == 1
    assert offsets(db, name) == [3, 6, 7, 8]
    assert delete(db, f"{name} u WHERE u.id = 4 OR email = 'z'") == 0
    assert offsets(db, name) == [3, 7, 8]
    assert delete(db, f"{name} WHERE _value IS NULL") == 0
    assert db.rows(f"SELECT _offset, id, email FROM history({name})") == [(3, 2, "c")]


def test_more_keys_than_are_listed_lose_their_versions(db):
    db.create("crowd", 1, COMPACT)
    records = [{"key": str(n % 3000), "value": {"n": n}} for n in range(6000)]
    db.send_records("crowd", records)
    assert delete(db, "crowd WHERE n > 3000") == 2999
    assert offsets(db, "crowd") == [0, 3000]


def test_compaction_passes_a_gap_before_records_that_are_too_new(db):
    db.create("gapped", 1, COMPACT)
    for n in range(2):
        db.send("gapped", {"n": n}, key=str(n))
    assert delete(db, "gapped WHERE n = 0") == 1
    db.session.execute("SET LOCAL statement_timeout = '30s'; VACUUM gapped")
    assert offsets(db, "gapped") == [1]


def test_a_copy_that_only_an_erased_one_hid_goes_too(db):
    db.create("resent", 1, {"weir.dedupe": "id", "weir.dedupe.window.ms": "1"})
    for n in range(2):
        db.send("resent", {"id": 1, "n": n}, {"id": 1, "n": n + 10}, {"id": 1, "n": n + 20})
        sent = db.column("SELECT now()")
        wait_until(lambda sent=sent: (db.column("SELECT now()")[0] - sent[0]).microseconds > 3000)
    shown = db.column("SELECT n FROM resent")
    assert {0, 1} <= set(shown)
    assert delete(db, "resent WHERE n = 0") == 1
    assert db.column("SELECT n FROM resent") == shown[1:]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_feed_loses_the_events_that_tell_of_a_row(db, kind):
    name = f"erased_feed_{kind}"
    change = make_feed(db, name, kind)

    def event(op, id_, before, after):
        images = [who and {"id": id_, "name": who, "tags": [1]} for who in (before, after)]
        return change(op, *images, key=json.dumps({"id": id_}))

    def tombstone(id_):
        return {"key": json.dumps({"id": id_}), "value": None}

    events = [event("c", 9, None, "old"), change("t", None, None)]
    events += [event("c", 1, None, "bob"), event("u", 1, "bob", "ann")]
    events += [event("d", 2, "ann", None), tombstone(2)]
    events += [event("u", 3, "ann", "cy"), event("u", 3, "cy", "di")]
    events += [event("c", 4, None, "ann"), event("u", 4, "ann", "ed"), tombstone(5)]
    db.send_records(name, events)
    assert delete(db, f"{name} WHERE name IS NULL") == 0
    assert offsets(db, name) == list(range(11))
    assert delete(db, f"{name} WHERE name = 'ann'") == 1
    assert ["keeps change events that match (1)" in notice for notice in db.notices] == [True]
    assert offsets(db, name) == [0, 1, 7, 9, 10]
    assert delete(db, f"{name} WHERE id = 5") == 0
    assert offsets(db, name) == [0, 1, 7, 9]

    db.send_records(name, [event("u", 4, "ed", "ed")])
    assert delete(db, f"{name} WHERE name = 'ann'") == 0
    assert db.notices == []
    assert offsets(db, name) == [0, 1, 7, 11]
    assert db.rows(f"SELECT id, name FROM {name}") == [(3, "di"), (4, "ed")]
    assert delete(db, name) == 2
    assert offsets(db, name) == [1]


def random_records(chance, clock, is_feed, has_keys):
    """Changes to a few rows, of which some are sent again."""
    rows, records = {}, []
    for _ in range(150):
        id_ = chance.randrange(12)
        before = rows.pop(id_, None)
        if not before or chance.random() < 0.75:
            rows[id_] = {
                "who": chance.randrange(8),
                "event": chance.randrange(60 if has_keys else 3),
            }
        value = after = rows.get(id_)
        if is_feed:
            op = "u" if before and after else "c" if after else "d"
            value = {"op": op, "before": before, "after": after}
        place = {"key": str(id_) if has_keys else None, "partition": id_ % 2}
        records.append({"value": value, **place})
        if is_feed and has_keys and not after and chance.random() < 0.5:
            records.append({"value": None, **place})
        if chance.random() < 0.1:
            records.append(chance.choice(records))
    return [record | {"timestamp": next(clock)} for record in records]


@pytest.mark.parametrize(
    "rules",
    [
        *("compact", "dedupe", "feed", "keyless feed", "compact dedupe", "compact feed"),
        *("dedupe feed", "dedupe keyless feed", "compact dedupe feed"),
    ],
)
def test_the_table_loses_just_the_rows_that_match(db, rules):
    chance, name = random.Random(rules), unique_name("ruled")
    config = COMPACT if "compact" in rules else {}
    config = config | ({"weir.dedupe": "event"} if "dedupe" in rules else {})
    db.create(name, 2, config | ({"weir.envelope": "debezium"} if "feed" in rules else {}))
    select = f"SELECT _partition, _offset, who, event FROM {name}"
    clock, shape = itertools.count(1), ("feed" in rules, "keyless" not in rules)
    for _ in range(2):
        db.send_records(name, random_records(chance, clock, *shape))
        modulus = chance.randrange(3, 9)
        for condition in (f"who = {chance.randrange(8)}", f"_offset % {modulus} = 1"):
            before, matching = db.rows(select), db.rows(f"{select} WHERE {condition}")
            assert delete(db, f"{name} WHERE {condition}") == len(matching)
            has_kept = any("keeps change events" in notice for notice in db.notices)
            assert db.rows(select) == [row for row in before if row not in matching]
            assert has_kept or not db.rows(f"FROM history({name}) WHERE {condition}")
            assert "feed" in rules or not has_kept


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
def test_consumers_pass_erased_offsets_and_producers_go_on(db, isolation):
    server, name = db.server, unique_name("gaps")
    db.create(name)
    plain, transactional = Writer(server), Writer(server, name)
    written = transactional.send(name, {"n": 0}, {"n": 1})
    transactional.commit()
    wait_until(
        lambda: (
            db.column(f"SELECT stable_offset FROM weir_partitions WHERE stream = '{name}'") == [3]
        )
    )
    for n in (2, 4, 6):
        written += plain.send(name, {"n": n}, {"n": n + 1})
    commit_offsets(server, name, name, {0: written[2].offset})
    assert delete(db, f"{name} WHERE n <> 4") == 7
    assert consumed(server, name, isolation) == [written[4]]

    later = plain.send(name, {"n": 8}) + transactional.send(name, {"n": 9})
    assert delete(db, f"{name} WHERE n = 9") == 0
    transactional.commit()
    assert [record.offset for record in later] == [9, 10]
    with consumer_of(server, name, **{"isolation.level": isolation}) as member:
        member.subscribe([name])
        assert [record_of(member.poll(30)) for _ in range(3)] == [written[4], *later]
    assert delete(db, name) == 3
    assert consumed(server, name, isolation) == []


def test_a_resent_batch_does_not_bring_erased_records_back(db):
    with Client(db.server) as client:
        client.create("retried")
        identity = client.call("InitProducerId", 4, transactional_id=None)
        records = batch(b'{"n": 1}', b'{"n": 2}', producer=(identity["producer_id"], 0, 0))
        first = client.produce("retried", records)
        assert delete(db, "retried") == 2
        assert client.produce("retried", records)["base_offset"] == first["base_offset"] == 0
    assert held(db.server, "retried") == []


def test_a_share_group_passes_erased_offsets(db):
    with Queue(db.server, "erased_jobs") as queue, queue.member() as member:
        queue.fill(2)
        assert member.take() == {0: 1, 1: 1}
        for _ in range(3):
            queue.fill(2)
        assert delete(db, "erased_jobs WHERE _offset <> 4") == 7
        assert member.settle(verdict(0, 1, ACCEPT)) == 0

        def is_drained():
            for offset in member.poll():
                taken.append(offset)
                assert member.settle(verdict(offset, offset, ACCEPT)) == 0
            return queue.progress() == (8, 0)

        taken = []
        wait_until(is_drained)
        assert 4 in taken


def test_deletes_beside_each_other_and_beside_writes(db):
    db.session.execute("CREATE STREAM busy (n int) WITH (partitions = 2)")

    def work(lane):
        with psycopg.connect(db.server.dsn, autocommit=True) as session:
            for n in range(lane, 40, 4):
                session.execute("INSERT INTO busy VALUES (%s), (%s)", [n, -n - 1])
                assert session.execute("DELETE FROM busy WHERE n = %s", [n]).rowcount == 1

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, range(4)))
    assert sql(db.server, "SELECT n FROM busy ORDER BY n") == [(n,) for n in range(-40, 0)]
