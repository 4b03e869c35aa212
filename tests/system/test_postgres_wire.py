"""The Postgres protocol message by message, and clients that break it."""

import contextlib
import random
import socket
import struct
import time
from pathlib import Path

import psycopg
import pytest
from helpers import wait_until
from postgres_reference import running_postgres

ENDLESS = b"SELECT count(*) FROM range(1e15::bigint) t(n) WHERE hash(n) = 1"
MIB = 2**20


def message(kind, body=b""):
    return kind + struct.pack("!I", len(body) + 4) + body


def startup(version=3 << 16, extra=b""):
    return message(b"", struct.pack("!I", version) + b"user\0weir\0" + extra + b"\0")


def query(sql):
    return message(b"Q", sql + b"\0")


def parse(sql, name=b"", types=()):
    return message(b"P", name + b"\0" + sql + struct.pack(f"!xH{len(types)}I", len(types), *types))


def bind(*values, portal=b"", name=b"", format=0):
    counts = struct.pack("!HhH", 1, format, len(values))
    fields = b"".join(struct.pack("!I", len(value)) + value for value in values)
    return message(b"B", portal + b"\0" + name + b"\0" + counts + fields + b"\0\0")


def describe(target):
    return message(b"D", target + b"\0")


def execute(portal=b"", rows=0):
    return message(b"E", portal + struct.pack("!xI", rows))


def close(target):
    return message(b"C", target + b"\0")


SYNC, FLUSH = message(b"S"), message(b"H")


class Client(contextlib.AbstractContextManager):
    def __init__(self, address, greeting=None):
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.stream = self.socket.makefile("rb")
        self.greeted = self.exchange(startup() if greeting is None else greeting)

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def exchange(self, *messages, until="Z"):
        """Each reply's type, with its SQLSTATE, tag, first value or status where it has one."""
        self.socket.sendall(b"".join(messages))
        replies = []
        while any(messages) and not (replies and replies[-1][0] == until):
            if not (header := self.stream.read(5)):
                return [*replies, "closed"]
            kind, body = chr(header[0]), self.stream.read(int.from_bytes(header[1:]) - 4)
            details = {
                "E": body.partition(b"\0C")[2][:5],
                "C": body[:-1],
                "D": body[6:],
                "Z": body,
                "t": body.hex().encode(),
            }
            replies.append(f"{kind} {details.get(kind, b'').decode(errors='replace')}".strip())
        return replies


def resident_bytes(server):
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096


def session_threads(server):
    names = []
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((thread / "comm").read_text())
    return names.count("weir-session\n")


THREE = b"SELECT * FROM (VALUES (1), (2), (3)) t(x)"

CONVERSATIONS = {
    "empty": [[query(b"")], [query(b"; -- ping")], [parse(b""), bind(), describe(b"P"), execute()]],
    "several statements": [[query(b"SELECT 1; BEGIN; SELECT 2 WHERE false")], [query(b"END")]],
    "suspension": [
        [parse(THREE), bind(), execute(rows=2), execute(rows=1), execute(rows=1), execute()],
        [execute()],
    ],
    "portals end with their transaction": [
        [query(b"BEGIN")],
        [parse(THREE, b"s"), bind(portal=b"p", name=b"s"), execute(b"p", 1)],
        [execute(b"p", 1), parse(b"COMMIT"), bind(), execute(), execute(b"p")],
    ],
    "failed transaction": [
        [query(b"BEGIN")],
        [parse(THREE), bind(portal=b"p"), bind(portal=b"p")],
        [execute(b"p")],
        [parse(THREE)],
        [parse(b"COMMIT"), bind(), describe(b"P"), execute()],
    ],
    "skip to sync": [[parse(b"SELEC"), bind(), execute(), parse(THREE, b"s")], [describe(b"Ss")]],
    "named statements": [
        [parse(THREE, b"s"), parse(THREE, b"s")],
        [close(b"Ss"), close(b"Sabsent"), close(b"Pabsent"), bind(name=b"s")],
        [parse(b"SELECT absent", b"s")],
        [parse(THREE, b"s")],
        [query(b"DEALLOCATE s")],
        [describe(b"Ss")],
    ],
    "describe does not execute": [
        [parse(b"SELECT 1 / x FROM (VALUES (1), (0)) t(x)"), describe(b"S")],
        [parse(b"BEGIN"), describe(b"S"), bind(), describe(b"P")],
    ],
    "parameters": [
        [parse(b"SELECT $1 || $2", types=[1043]), describe(b"S"), bind(b"a", b"b"), execute()],
        [bind(b"a")],
        [bind(b"a", b"\xff")],
        [bind(b"a", b"b", format=2)],
        [parse(b"SELECT $1", types=[23]), bind(b"\0\0\0\0\1", format=1)],
        [parse(b"SELECT 1; SELECT 2")],
    ],
    "malformed bodies": [
        [message(b"P", b"no terminator")],
        [message(b"P", b"\0SELECT 1\0\xff\xff")],
        [parse(b"SELECT $1"), message(b"B", b"\0\0\0\0\0\1\x7f\xff\xff\xff")],
        [message(b"E", b"\0")],
        [describe(b"X")],
        [message(b"Q", b"SELECT 1")],
        [query(b"SELECT '\xff'")],
        [message(b"d", b"stray"), message(b"c")],
    ],
}


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as dsn:
        yield dsn.removeprefix("postgresql://weir@").removesuffix("/postgres")


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_replies_are_those_of_postgres(shared_weir, postgres, name):
    with (
        Client(shared_weir.sql) as ours,
        Client(postgres, startup(extra=b"database\0postgres\0")) as theirs,
    ):
        for request in CONVERSATIONS[name]:
            messages = request if request[0].startswith(b"Q") else [*request, SYNC]
            assert ours.exchange(*messages) == theirs.exchange(*messages), request


def test_flush_sends_replies_and_errors_without_sync(shared_weir):
    with Client(shared_weir.sql) as client:
        assert client.exchange(parse(THREE), FLUSH, until="1") == ["1"]
        assert client.exchange(parse(b"SELEC"), FLUSH, until="E") == ["E 42601"]


def test_encryption_is_declined_and_a_newer_protocol_is_negotiated(shared_weir):
    with Client(shared_weir.sql, b"") as client:
        for code in (80877104, 80877103):
            client.socket.sendall(struct.pack("!II", 8, code))
            assert client.stream.read(1) == b"N"
        replies = client.exchange(startup(3 << 16 | 2, b"_pq_.novel\0on\0"))
        assert replies[:2] == ["v", "R"] and replies[-1] == "Z I"


@pytest.mark.parametrize(
    ("greeting", "state"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (struct.pack("!I", 3), "08P01"),
        (startup(2 << 16), "0A000"),
        (message(b"", struct.pack("!I", 3 << 16) + b"user\0weir"), "08P01"),
    ],
)
def test_a_bad_greeting_ends_the_connection(shared_weir, greeting, state):
    with Client(shared_weir.sql, greeting) as client:
        assert client.greeted == [f"E {state}", "closed"]


@pytest.mark.parametrize(
    "frame", [b"Q\0\0\0\3", b"Q\xff\xff\xff\xff", b"Q\x7f\0\0\0", b"?\0\0\0\4"]
)
def test_a_bad_frame_ends_the_connection(shared_weir, frame):
    with Client(shared_weir.sql) as client:
        assert client.exchange(frame) == ["E 08P01", "closed"]


def test_mangled_messages_get_errors_and_leave_the_session_usable(shared_weir):
    generator = random.Random(3)
    types = [16, 17, 20, 21, 23, 26, 114, 700, 701, 1082, 1083, 1114, 1184, 1186, 1266, 1700, 3802]
    with Client(shared_weir.sql) as client:
        client.exchange(query(b"SET TIME ZONE 'Europe/Paris'"))
        for _ in range(2000):
            value = generator.randbytes(generator.choice([0, 1, 2, 4, 8, 8, 10, 12, 16]))
            frames = [parse(b"SELECT $1", types=[generator.choice(types)]), bind(value, format=1)]
            frames = [bytearray(frame) for frame in [*frames, describe(b"P"), execute()]]
            if generator.random() < 0.5:
                frame = generator.choice(frames)
                frame[generator.randrange(5, len(frame))] = generator.randrange(256)
            replies = client.exchange(*frames, SYNC)
            assert replies[-1] == "Z I" and "E XX000" not in replies, frames


def test_limits_on_statements_and_portals(start_weir):
    server = start_weir("--memory", "256MiB")
    with Client(server.sql) as client:

        def error(*messages):
            return client.exchange(*messages)[-2]

        assert error(query(b"SELECT length('" + b"x" * 4 * MIB + b"')")) == "C SELECT 1"
        assert error(query(b"SELECT 1" + b" " * 16 * MIB)) == "E 54000"
        assert error(query(b" " * 40 * MIB)) == "E 53200"
        assert error(query(b"SELECT 1" + b",1" * MIB)) == "E 53200"
        assert error(query(b"SELECT " + b"(" * 50_000)) == "E 54001"
        assert error(query(b"SELECT 1" + b"+1" * 20_000)) == "E 54001"
        assert error(query(b"SELECT 1" + b"+1" * 900)) == "E 54001"
        assert error(query(b"SELECT 1" + b"+1" * 100)) == "C SELECT 1"
        portals = [bind(portal=b"p%d" % n) for n in range(65)]
        assert error(parse(THREE), *portals, SYNC) == "E 54000"
        large = b"SELECT '" + b"x" * MIB + b"'"
        assert error(*(parse(large, b"s%d" % n) for n in range(20)), SYNC) == "E 53200"
        assert error(query(b"DEALLOCATE ALL")) == "C DEALLOCATE ALL"
        assert error(parse(large, b"again"), SYNC) == "1"


def test_stalled_clients_cost_little_and_vanished_ones_nothing(weir):
    with Client(weir.sql) as client:
        client.exchange(query(b"SELECT * FROM range(100000)"))
        # DuckDB's workers take the name of the session that starts them.
        workers = session_threads(weir) - 1
    before = resident_bytes(weir)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(weir.sql)) for _ in range(22)]
        for client in clients[2:]:
            client.socket.sendall(b"Q" + struct.pack("!I", 90 * MIB) + b"SELECT")
        clients[0].exchange(query(b"SELECT * FROM range(1e15::bigint)"), until="D")
        clients[1].socket.sendall(query(ENDLESS))
        with psycopg.connect(weir.dsn) as other:
            assert other.execute("SELECT sum(range) FROM range(200_000_000)").fetchone()[0] > 0
        assert resident_bytes(weir) - before < 48 * MIB
        assert session_threads(weir) >= workers + 22
    wait_until(lambda: session_threads(weir) == workers)


def test_connections_are_bounded(weir):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(weir.sql)) for _ in range(501)]
        assert [client.greeted[-1] for client in clients[:500]] == ["Z I"] * 500
        assert clients[500].greeted == ["E 53300", "closed"]
        assert clients[0].exchange(message(b"X")) == ["closed"]
        assert stack.enter_context(Client(weir.sql)).greeted[-1] == "Z I"


def test_stopping_is_prompt_whatever_clients_do(weir):
    with (
        Client(weir.sql) as idle,
        Client(weir.sql) as busy,
        Client(weir.sql) as deaf,
        Client(weir.sql, b""),
    ):
        busy.exchange(parse(ENDLESS), bind(), FLUSH, execute(), until="2")
        deaf.exchange(query(b"SELECT * FROM range(1e15::bigint)"), until="D")
        started = time.monotonic()
        weir.stop()
        assert time.monotonic() - started < 10
        assert b"C57P01\0" in idle.stream.read()
