"""Bad requests and bad clients get an error or a closed connection, and cost bounded memory."""

import contextlib
import random
import re
import select
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kafka_protocol as kafka
import pytest
from helpers import wait_until
from kafka_protocol import Client, batch, framed

MIB = 1 << 20
TRANSACTIONAL_ID_REFUSED = 53
GOOD = batch(b"good")
LARGE = batch(b"x" * 900_000)
PRODUCE_HEADER = struct.pack(">hhih", 0, 3, 1, -1) + struct.pack(">hhi", -1, 1, 1000)


def peak_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def serves_others(server, records=LARGE):
    with Client(server) as client:
        client.call("Metadata", 12, topics=[{"name": "others"}])
        offset = client.produce("others", records)["base_offset"]
        fetched = kafka.partitions_of(client.fetch("others", {0: offset}))[0]["records"]
        return fetched[16:] == records[16:]


@pytest.fixture
def small_weir(start_weir):
    return start_weir("--memory", "256MiB")


@pytest.fixture
def connect(small_weir):
    with contextlib.ExitStack() as clients:
        yield lambda: clients.enter_context(Client(small_weir))


BAD_FRAMES = {
    "empty": framed(b""),
    "negative length": struct.pack(">i", -5),
    "over the request limit": struct.pack(">i", 100 * MIB + 1),
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "short header": framed(b"\0\3\0"),
    "unknown API": framed(struct.pack(">hhih", 999, 0, 1, -1)),
    "negative version": framed(struct.pack(">hhih", 3, -1, 1, -1)),
    "lying client id": framed(struct.pack(">hhih", 3, 0, 1, 30_000)),
    "lying array": framed(PRODUCE_HEADER + struct.pack(">i", 2**31 - 1) + bytes(64)),
    "lying records": framed(PRODUCE_HEADER + struct.pack(">ih1siii", 1, 1, b"t", 1, 0, 2**30)),
    "endless varint": framed(struct.pack(">hhih", 3, 12, 1, -1) + b"\xff" * 64),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_closes_its_connection_only(shared_weir, name):
    warnings = shared_weir.log.count("closing a Kafka connection")
    with Client(shared_weir) as client:
        client.socket.sendall(BAD_FRAMES[name])
        assert client.is_closed()
    assert shared_weir.log.count("closing a Kafka connection") == warnings + 1
    assert serves_others(shared_weir, GOOD)


BAD_BATCHES = {
    "bad CRC": (GOOD[:-2] + b"X" + GOOD[-1:], kafka.CORRUPT_MESSAGE),
    "cut short": (GOOD[:-3], kafka.CORRUPT_MESSAGE),
    "lying length": (GOOD[:8] + struct.pack(">i", 2**31 - 1) + GOOD[12:], kafka.CORRUPT_MESSAGE),
    "null": (None, kafka.CORRUPT_MESSAGE),
    "lying count": (batch(b"x", count=2**31 - 1), kafka.INVALID_RECORD),
    "old format": (GOOD[:16] + b"\1" + GOOD[17:], kafka.INVALID_RECORD),
    "not really zstd": (batch(b"x", attributes=4), kafka.INVALID_RECORD),
    "transactional without an id": (batch(b"x", attributes=0x10), TRANSACTIONAL_ID_REFUSED),
    "oversized": (GOOD + bytes(8 * MIB), kafka.MESSAGE_TOO_LARGE),
}


@pytest.mark.parametrize("name", BAD_BATCHES)
def test_a_bad_batch_is_refused_with_a_reason_and_its_neighbour_is_stored(shared_weir, name):
    records, code = BAD_BATCHES[name]
    topic = name.replace(" ", "-")
    data = [{"index": 0, "records": records}, {"index": 1, "records": GOOD}]
    with Client(shared_weir) as client:
        client.create(topic, 2)
        topics = [{"name": topic, "partition_data": data}]
        response = client.call("Produce", 9, acks=1, topic_data=topics)
        bad, good = response["responses"][0]["partition_responses"]
        assert (bad["error_code"], good["error_code"]) == (code, 0)
        assert bad["error_message"]
        assert client.list_offset(topic, -1)["offset"] == 0


def test_damaged_requests_of_every_api_leave_the_server_serving(weir):
    chance = random.Random(3)
    with Client(weir) as client:
        client.create("t")
        advertised = {api["api_key"]: api for api in client.call("ApiVersions", 0)["api_keys"]}

    def sample(node, kind):
        if kind.startswith("[]"):
            return [sample(node, kind[2:]) for _ in range(chance.randrange(3))]
        if node.fields:
            return {field.member: sample(field, field.type) for field in node.fields}
        if kind in kafka.NUMBERS:
            bits = 8 * struct.calcsize(kafka.NUMBERS[kind]) - 1
            waits = node.name in ("MaxWaitMs", "NumPartitions")
            return chance.choice([0, 1, -1, -(2**bits), 1 if waits else 2**bits - 1])
        if kind == "uuid":
            return chance.choice([kafka.NO_ID, b"\1" * 16])
        return (
            chance.choice(["t", "t", "", "é"]) if kind == "string" else chance.choice([GOOD, b""])
        )

    for name, message in kafka.MESSAGES.items():
        api = advertised[int(message.facts["key"])]
        for _ in range(40 if name.endswith("Request") else 0):
            version = chance.randint(api["min_version"], api["max_version"])
            frame = bytearray(kafka.request(name[:-7], version, **sample(message, "message")))
            if chance.random() < 0.5:
                frame[chance.randrange(8, len(frame))] = chance.randrange(256)
            with Client(weir) as client:
                client.socket.sendall(frame)
                select.select([client.socket], [], [], 0.01)
    assert serves_others(weir)


def test_batches_that_inflate_enormously_are_refused_while_others_are_served(start_weir):
    weir = start_weir("--max-decompressed-bytes", "16MiB", "--shards", 1)
    data = [{"index": 0, "records": batch(bytes(64 * MIB), attributes=1)}] * 25
    with Client(weir) as client:
        client.create("t")
        before = peak_mib(weir)
        topics = [{"name": "t", "partition_data": data}]
        receive = client.send("Produce", 9, acks=1, topic_data=topics)
        assert serves_others(weir, GOOD)
        assert select.select([client.socket], [], [], 0)[0] == []
        answers = receive()["responses"][0]["partition_responses"]
    assert {answer["error_code"] for answer in answers} == {kafka.MESSAGE_TOO_LARGE}
    assert peak_mib(weir) - before < 60


def test_millions_of_tiny_elements_are_not_decoded(small_weir, connect):
    before = peak_mib(small_weir)
    count = 5_000_000
    client = connect()
    header = struct.pack(">hhih", 3, 1, 1, -1)
    client.socket.sendall(framed(header + struct.pack(">i", count) + bytes(2 * count)))
    assert client.is_closed()
    assert peak_mib(small_weir) - before < 40


def test_claimed_lengths_reserve_nothing(small_weir, connect):
    before = peak_mib(small_weir)
    for _ in range(300):
        connect().socket.sendall(struct.pack(">i", 100 * MIB) + PRODUCE_HEADER)
    assert serves_others(small_weir)
    assert peak_mib(small_weir) - before < 40
    assert "closing a Kafka connection" not in small_weir.log


def test_half_sent_frames_give_way_to_other_clients(small_weir, connect):
    before = peak_mib(small_weir)
    left = {}
    for _ in range(40):
        stalling = connect().socket
        stalling.sendall(struct.pack(">i", 30 * MIB))
        stalling.setblocking(False)
        left[stalling] = 20 * MIB
    while writable := select.select([], [s for s in left if left[s] > 0], [], 0.2)[1]:
        for stalling in writable:
            left[stalling] -= stalling.send(bytes(min(left[stalling], MIB)))
    assert serves_others(small_weir)
    wait_until(lambda: "a request has stopped arriving" in small_weir.log)
    assert peak_mib(small_weir) - before < 120


@pytest.mark.parametrize("wait", ["Fetch", "JoinGroup"])
def test_a_large_request_behind_a_long_wait_gives_way_to_other_clients(small_weir, connect, wait):
    connect().create("t")
    join = {"group_id": "g", "session_timeout_ms": 60_000, "protocol_type": "consumer"}
    join["protocols"] = [{"name": "range"}]
    connect().call("JoinGroup", 0, **join)
    client = connect()
    if wait == "Fetch":
        client.send(wait, 12, **kafka.fetch_fields("t", {0: 0}, min_bytes=1, max_wait_ms=60_000))
    else:
        client.send(wait, 0, **join)
    client.send("Produce", 9, **kafka.produce_fields("t", bytes(40 * MIB)))
    assert serves_others(small_weir)
    assert connect().produce("t", bytes(40 * MIB))["error_code"] == kafka.MESSAGE_TOO_LARGE
    assert client.is_closed()


def test_connections_beyond_the_limit_are_closed_until_others_end(start_weir):
    weir = start_weir("--memory", "128MiB")
    with contextlib.ExitStack() as clients:
        for _ in range(1024):
            clients.enter_context(Client(weir)).call("ApiVersions", 0)
        assert clients.enter_context(Client(weir)).is_closed()
        assert "too many connections" in weir.log

    def is_served():
        with contextlib.suppress(ConnectionError):
            return serves_others(weir)

    wait_until(is_served)


def test_large_requests_that_exceed_the_budget_together_all_finish(small_weir, connect):
    connect().create("t")
    data = [{"index": 0, "records": LARGE}] * 22
    topics = [{"name": "t", "partition_data": data}]

    def produce(client):
        response = client.call("Produce", 9, acks=1, topic_data=topics)
        return {answer["error_code"] for answer in response["responses"][0]["partition_responses"]}

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(produce, [connect() for _ in range(6)])) == [{0}] * 6


def test_clients_that_stop_reading_give_way_to_other_clients(small_weir, connect):
    writer = connect()
    writer.create("t")
    for _ in range(30):
        writer.produce("t", LARGE)
    small_weir.restart()
    before = peak_mib(small_weir)
    fetch = kafka.request("Fetch", 12, **kafka.fetch_fields("t", {0: 0}, 50 * MIB))
    for _ in range(60):
        connect().socket.sendall(fetch * 100)
    assert serves_others(small_weir, GOOD)
    wait_until(lambda: "reading" in small_weir.latest_log)
    assert serves_others(small_weir)
    assert peak_mib(small_weir) - before < 256


def test_a_producer_that_never_reads_is_no_longer_read(small_weir, connect):
    client = connect()
    before = peak_mib(small_weir)
    data = [{"index": index, "records": b""} for index in range(1000)]
    frame = kafka.request("Produce", 9, acks=1, topic_data=[{"name": "t", "partition_data": data}])
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(20_000):
            client.socket.sendall(frame)
    assert serves_others(small_weir)
    assert peak_mib(small_weir) - before < 40
