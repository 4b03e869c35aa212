"""Creates and writes to very many streams, at a small cost in processor time."""

import itertools
import socket
import struct
import time
from collections.abc import Iterable, Sequence

CREATE_TOPICS = (19, 4)
PRODUCE = (0, 3)
# Kafka's controller takes 10,000 metadata records in one request.
STREAMS_PER_REQUEST = 1000
TIMEOUT_MS = 600_000
# What Kafka answers until it has made a new partition's files.
NOT_READY = {3, 6}


def string(value: str) -> bytes:
    return struct.pack(">h", len(value)) + value.encode()


def castagnoli(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def idempotent_batch(value: bytes, sequence: int) -> bytes:
    """Of one record, whose value must be under 58 bytes, from producer 1."""
    record = bytes([0, 0, 0, 1, 2 * len(value)]) + value + b"\0"
    now = time.time_ns() // 1_000_000
    checked = struct.pack(">hiqqqhiiB", 0, 0, now, now, 1, 0, sequence, 1, 2 * len(record)) + record
    return struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, castagnoli(checked)) + checked


class BulkClient:
    """A connection with one request under way at a time."""

    def __init__(self, broker: str):
        host, port = broker.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)), timeout=TIMEOUT_MS / 1000)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._responses = self._socket.makefile("rb")

    def close(self) -> None:
        self._responses.close()
        self._socket.close()

    def create(self, names: Iterable[str]) -> None:
        """With one partition each."""
        shape = struct.pack(">ihii", 1, 1, 0, 0)
        for some in itertools.batched(names, STREAMS_PER_REQUEST):
            topics = struct.pack(">i", len(some)) + b"".join(string(name) + shape for name in some)
            response = self._call(CREATE_TOPICS, topics + struct.pack(">i?", TIMEOUT_MS, False))
            position = 8
            for _ in some:
                position += 2 + response[position + 1]
                code, message_bytes = struct.unpack_from(">hh", response, position)
                if code:
                    raise RuntimeError(f"CreateTopics answered with Kafka error {code}")
                position += 4 + max(message_bytes, 0)

    def append(self, names: Iterable[str], value: bytes, offset: int) -> None:
        """Writes the record to each stream, where it must get that offset."""
        batch = idempotent_batch(value, offset)
        partition = struct.pack(">iii", 1, 0, len(batch)) + batch
        for some in itertools.batched(names, STREAMS_PER_REQUEST):
            while not self._produce(some, partition, offset):
                time.sleep(0.01)

    def _produce(self, names: Sequence[str], partition: bytes, offset: int) -> bool:
        head = struct.pack(">hhii", -1, -1, TIMEOUT_MS, len(names))
        response = self._call(PRODUCE, head + b"".join(string(name) + partition for name in names))
        position = 4
        for _ in names:
            position += 2 + response[position + 1]
            code, given = struct.unpack_from(">8xhq", response, position)
            if code in NOT_READY:
                return False
            if code or given != offset:
                raise RuntimeError(f"Produce answered with Kafka error {code} and offset {given}")
            position += 26
        return True

    def _call(self, api: tuple[int, int], body: bytes) -> bytes:
        """The response after its header."""
        self._socket.sendall(struct.pack(">ihhih", 10 + len(body), *api, 0, 0) + body)
        response = self._responses.read(int.from_bytes(self._responses.read(4)))
        if not response:
            raise ConnectionError("the broker closed the connection")
        return response[4:]
