"""Data directories that released servers left at a crash. They must never be regenerated."""

import shutil
from pathlib import Path

import psycopg
import pytest
import stored
from group_protocol import BareMember
from helpers import list_streams, run, run_weir
from http_client import ok
from iceberg_tables import check_table
from kafka_protocol import Client
from share_protocol import Member, progress
from transaction_protocol import Transactor, fetch_offset, read_committed

from tools.server import WEIR

GOLDEN = Path(__file__).parent.parent / "streams" / "golden"


@pytest.fixture
def open_golden(start_weir, tmp_path):
    def start(name, shards):
        return start_weir(
            "--shards", shards, data_dir=shutil.copytree(GOLDEN / name, tmp_path / name)
        )

    return start


def stored_bytes(server):
    return b"".join(path.read_bytes() for path in (server.data_dir / "tier2" / "objects").iterdir())


@pytest.mark.parametrize("shards", [2, 3])
def test_format_1_keeps_its_records_and_groups_and_frees_a_deleted_stream(open_golden, shards):
    weir = open_golden("v1-groups", shards)
    assert b"gonegone" in stored_bytes(weir)
    stored.sql(weir, "VACUUM")
    assert b"gonegone" not in stored_bytes(weir)
    weir.restart()

    assert list_streams(weir) == {"kept": 2}
    assert read_committed(weir, "kept") == ["0", "1", "2", "3", "4"]
    with Client(weir) as client:
        assert fetch_offset(client, "readers", "kept") == (0, 2)


@pytest.mark.parametrize("shards", [2, 3])
def test_format_2_opens_whole(open_golden, shards):
    """It has packs, splices, configs, a dropped stream, and every kind of coordinator's record."""
    weir = open_golden("v2", shards)
    assert list_streams(weir) == {"jobs": 1, "ledger": 2, "table": 1}
    table = stored.sql(weir, 'SELECT _offset, _key, _value FROM history("table") ORDER BY 1')
    assert table == [
        *((n, b"k%d" % n, b"a%d" % n) for n in range(2, 33)),
        (35, b"k1", b"a35"),
        (36, b"k33", None),
        (38, b"k0", b"b1"),
    ]

    with Client(weir) as client:
        # Their transactions were open.
        for name in ("open-in-checkpoint", "open-in-journal"):
            assert Transactor(client, name).started().epoch > 0
        assert read_committed(weir, "ledger") == ["committed-a1", "committed-a2"]
        assert fetch_offset(client, "billing", "ledger") == (0, 1)

        member = BareMember(client, "assigned", "one")
        member.epoch = 2
        assert member.commit("ledger", 1) == 0

        assert progress(client, "jobs") == {("jobs", 0): (1, 3)}
        [topic] = client.call("Metadata", 12, topics=[{"name": "jobs"}])["topics"]
    with Member(weir, "jobs", topic["topic_id"]) as worker:
        assert worker.take() == {1: 2, 4: 1, 5: 1}


def test_schemas_declarations_and_views_open_whole(open_golden):
    weir = open_golden("v2-schemas", 3)
    columns = "id, cost::text, day::text, seen::text, tags, place, sizes, country, _error"
    moments = ("2026-01-02", "2026-01-02 03:04:05.678901+00")
    for kind in "json", "json_schema", "avro", "protobuf":
        stored.sql(weir, f"INSERT INTO typed.{kind} DEFAULT VALUES")
        assert stored.sql(weir, f"SELECT {columns} FROM typed.{kind}") == [
            (1, "2.50", *moments, ["a", None], {"x": -3}, {"s": 4}, "NL", None),
            (2, *[None] * 6, "BE", None),
            (2, *[None] * 6, "NL", None),
        ]
        with pytest.raises(psycopg.errors.DuplicateColumn):
            stored.sql(weir, f"ALTER STREAM typed.{kind} ADD gone TEXT")
    assert stored.sql(weir, "SELECT total::text FROM typed.costs") == [("2.50",)]
    assert stored.sql(weir, "DROP SCHEMA empty") == "DROP SCHEMA"
    assert stored.sql(weir, "FROM plain") == [({"n": 7},)]
    assert ok(weir, "GET", "/config/inner")["compatibilityLevel"] == "FULL_TRANSITIVE"
    assert "deleted" in set(ok(weir, "GET", "/subjects?deleted=true")) - set(
        ok(weir, "GET", "/subjects")
    )


def check_people(weir, ids):
    assert stored.sql(weir, "FROM people ORDER BY id") == [(n, f"name {n}") for n in ids]
    assert stored.sql(weir, "FROM latest ORDER BY id") == [(1, 3), (2, 2)]
    assert run_weir(weir, "verify").returncode == 0
    check_table(weir, "people", len(ids))
    check_table(weir, "latest", 2)


@pytest.mark.parametrize("shards", [2, 3])
def test_format_3_opens_whole(open_golden, shards):
    """It has been adopted, and has compressed packs, revisions, Parquet and Iceberg tables. The
    last erasure is only in its journal, and later than its Parquet."""
    weir = open_golden("v3", shards)
    [(path,)] = stored.sql(weir, "SELECT path FROM weir_parquet WHERE stream = 'latest'")
    assert (GOLDEN / "v3" / "tier2" / "lake" / Path(path).name).exists()
    check_people(weir, [n for n in range(42) if n not in (7, 8)])


def test_a_backup_of_format_3_restores_whole(start_weir, tmp_path):
    run(WEIR, "restore", GOLDEN / "v3-backup", "--data-dir", tmp_path / "restored")
    check_people(start_weir(data_dir=tmp_path / "restored"), [n for n in range(40) if n != 7])


@pytest.mark.parametrize("shards", [2, 3])
def test_tables_routines_triggers_and_windows_open_whole(open_golden, shards):
    """Part of it is in a checkpoint. A dropped table, two paused triggers, what they have missed,
    and rows that wait for a slide are only in the log."""
    weir = open_golden("v3-tables", shards)
    session = psycopg.connect(weir.dsn, autocommit=True)

    def rows(query):
        return session.execute(query).fetchall()

    assert rows("SELECT id, email, joined::text, tags, extra, initial FROM owners ORDER BY id") == [
        (1, "a@example.com", "2026-01-02", ["x", None], {"k": 1}, "a"),
        (2, "b@example.com", "2026-01-02", None, None, "b"),
        (3, "c@example.com", "2026-01-02", None, None, "c"),
    ]
    assert [record.key for record in stored.consumed(weir, "owners")] == [
        b'{"id":%d}' % number for number in (1, 2, 3)
    ]
    assert rows("SELECT spend::text FROM cards WHERE owner > 0 AND spend > 3") == [
        ("100000000000000000000.01",)
    ]
    assert rows("SELECT nextval('tickets'), doubled()") == [(105, 8)]
    assert rows('SELECT id, trigger, "offset", event FROM weir_errors') == [
        (1, "pay", 4, {"account": 7, "cents": -1})
    ]
    assert rows("SELECT cents FROM last_three ORDER BY 1") == [(4,), (5,), (6,)]
    assert rows("CALL enrol('d@example.com')") == [(4,)]
    for statement, error in [
        ("CALL enrol('a@example.com')", psycopg.errors.UniqueViolation),
        ("INSERT INTO cards VALUES (1, 0)", psycopg.errors.CheckViolation),
        ("INSERT INTO cards VALUES (9, 1)", psycopg.errors.ForeignKeyViolation),
        ("FROM dropped", psycopg.errors.UndefinedTable),
    ]:
        with pytest.raises(error):
            session.execute(statement)

    stored.Writer(weir).send("payments", {"account": 2, "cents": 8}, {"account": 0, "cents": 9})
    session.execute("ALTER TRIGGER audit RESUME; ALTER TRIGGER enrolled RESUME")
    assert rows("FROM sums ORDER BY name") == [("audit", 9), ("owners", 4), ("window", 4)]
    for account, cents in enumerate([3 + 6 + 9, 1 + 4 + 7, 2 + 5 + 8]):
        assert rows(f"SELECT cents FROM balances WHERE account = {account}") == [(cents,)]
    assert rows("SELECT cents FROM last_three ORDER BY 1") == [(6,), (7,), (8,)]
    assert rows("SELECT min(cents), max(cents), count(*) FROM last_hour") == [(3, 8, 6)]
    session.close()


@pytest.mark.parametrize("shards", [2, 3])
def test_views_and_derived_streams_go_on_from_their_state(open_golden, shards):
    """The input's first records have been trimmed, so none of them could be built again."""
    weir = open_golden("v3-views", shards)
    events = [(1, 4, "00:00:50"), (2, 5, "00:03:00"), (2, 5, "00:03:00"), (1, 6, "00:09:00")]
    stored.Writer(weir).send(
        "clicks", *({"who": who, "n": n, "ts": f"2026-01-01 {time}"} for who, n, time in events)
    )
    stored.sql(weir, "UPDATE people SET name = 'Bea' WHERE id = 2")

    def rows(query):
        return sorted(stored.sql(weir, query))

    assert rows("SELECT DISTINCT state FROM weir_views") == [("live",)]
    assert rows("FROM totals") == [(1, 4, 13, 3), (2, 3, 13, 2)]
    assert rows("SELECT name, count(*) FROM named GROUP BY 1") == [("Ada", 4), ("Bea", 3)]
    assert rows("FROM busiest") == [(1, 4)]
    assert rows("SELECT who FROM totals WHERE c = 3") == [(2,)]
    assert rows("FROM middle") == [(1, 3), (2, 5)]
    assert rows("FROM visits") == [(1, 3), (2, 1), (2, 2)]
