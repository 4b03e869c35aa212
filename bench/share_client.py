"""Members of a share group that accept whatever they get, at a small cost in processor time.

They decode no records, as `weir bench` does not, so that the broker sets the pace.
"""

import contextlib
import select
import socket
import struct
import time
from dataclasses import dataclass

SHARE_FETCH = (78, 2)
DESCRIBE_OFFSETS = (90, 1)
ALTER_OFFSETS = (91, 0)
ACCEPT = 1
MAX_WAIT_MS = 20
# Kafka walks every batch that a fetch's byte limit lets through, whatever it then delivers. It is
# much faster with a limit near the size of the records than with a consumer's default of 50 MiB.
FETCH_BYTES_PER_RECORD = 512
MAX_RESPONSE_BYTES = 8 << 20

# The first and last offsets of ranges, by partition.
Ranges = dict[int, list[tuple[int, int]]]


def length(count: int) -> bytes:
    """Of a string or an array, which must be short."""
    return bytes([count + 1]) if count < 127 else bytes([count + 1 & 0x7F | 0x80, count + 1 >> 7])


def text(value: str) -> bytes:
    return length(len(value)) + value.encode()


class Link:
    """A connection with one request under way at a time, and a cursor over its response."""

    def __init__(self, broker: str):
        host, port = broker.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = memoryview(bytearray(MAX_RESPONSE_BYTES))
        self._position = 0

    def close(self) -> None:
        self.socket.close()

    def send(self, api: tuple[int, int], body: bytes) -> None:
        self.socket.sendall(struct.pack(">ihhihx", 11 + len(body), *api, 0, 0) + body)

    def receive(self) -> None:
        """Leaves the cursor after the throttle time."""
        size = 0
        while size < 4 or size < 4 + int.from_bytes(self._buffer[:4]):
            if not (more := self.socket.recv_into(self._buffer[size:])):
                raise ConnectionError("the broker closed the connection")
            size += more
        self._position = 13

    def numbers(self, layout: str) -> tuple[int, ...]:
        values: tuple[int, ...] = struct.unpack_from(layout, self._buffer, self._position)
        self._position += struct.calcsize(layout)
        return values

    def count(self) -> int:
        value = shift = 0
        while True:
            byte = self._buffer[self._position]
            self._position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return max(value - 1, 0)
            shift += 7

    def skip_bytes(self) -> None:
        size = self.count()
        self._position += size

    def expect_no_error(self) -> None:
        [code] = self.numbers(">h")
        if code:
            raise RuntimeError(f"the broker answered with Kafka error {code}")
        self.skip_bytes()


@dataclass(frozen=True)
class Queue:
    """A stream and the share group of the same name."""

    broker: str
    name: str
    partitions: int

    def rewind(self) -> bytes:
        """Puts the group at offset 0, and returns the stream's id."""
        starts = b"".join(struct.pack(">iqx", index, 0) for index in range(self.partitions))
        topic = text(self.name) + length(self.partitions) + starts + b"\0"
        with contextlib.closing(Link(self.broker)) as link:
            link.send(ALTER_OFFSETS, text(self.name) + length(1) + topic + b"\0")
            link.receive()
            link.expect_no_error()
            link.count()
            link.skip_bytes()
            return bytes(link.numbers("16B"))

    def lag(self) -> int:
        with contextlib.closing(Link(self.broker)) as link:
            link.send(DESCRIBE_OFFSETS, length(1) + text(self.name) + b"\0\0\0")
            link.receive()
            for _ in ("group", "topic"):
                link.count()
                link.skip_bytes()
            link.numbers("16x")
            lag = 0
            for _ in range(link.count()):
                lag += link.numbers(">16xq")[0]
                link.expect_no_error()
                link.numbers("x")
            return lag


class Member(Link):
    def __init__(self, queue: Queue, topic_id: bytes, number: int, records_per_fetch: int):
        super().__init__(queue.broker)
        self._names = text(queue.name) + text(f"member-{number}")
        self._topic_id = topic_id
        self._records_per_fetch = records_per_fetch
        self._epoch = 0
        self.fetch({index: [] for index in range(queue.partitions)})

    def fetch(self, accepted: Ranges) -> None:
        epoch = self._epoch
        self._epoch += 1
        most = self._records_per_fetch
        limits = (MAX_WAIT_MS, 1, most * FETCH_BYTES_PER_RECORD, most, most, most == 1)
        parts = [self._names, struct.pack(">6i?x", epoch, *limits)]
        parts.append(length(1) + self._topic_id + length(len(accepted)) if accepted else length(0))
        for index, ranges in accepted.items():
            parts.append(index.to_bytes(4) + length(len(ranges)))
            parts += (struct.pack(">qqBBx", first, last, 2, ACCEPT) for first, last in ranges)
            parts.append(b"\0")
        parts.append(b"\0\1\0" if accepted else b"\1\0")
        self.send(SHARE_FETCH, b"".join(parts))

    def delivered(self) -> Ranges:
        self.receive()
        self.expect_no_error()
        self.numbers("4x")
        found: Ranges = {}
        for _ in range(self.count()):
            self.numbers("16x")
            for _ in range(self.count()):
                [index] = self.numbers(">i")
                self.expect_no_error()
                self.expect_no_error()
                self.numbers("9x")
                self.skip_bytes()
                for _ in range(self.count()):
                    first, last, deliveries = self.numbers(">qqhx")
                    if deliveries != 1:
                        raise RuntimeError(f"offset {first} of partition {index} came again")
                    found.setdefault(index, []).append((first, last))
                self.numbers("x")
            self.numbers("x")
        return found


def drain(members: int, records_per_fetch: int, queue: Queue, records: int) -> float:
    """Has `records` records delivered and accepted, and returns the seconds that this took."""
    topic_id = queue.rewind()
    with contextlib.ExitStack() as opened:
        poller = opened.enter_context(select.epoll())
        crew: dict[int, Member] = {}
        for number in range(members):
            member = Member(queue, topic_id, number, records_per_fetch)
            crew[opened.enter_context(contextlib.closing(member)).socket.fileno()] = member
            poller.register(member.socket, select.EPOLLIN)
        unanswered = dict.fromkeys(crew, 0)
        accepted = 0
        began = None
        while accepted < records:
            for descriptor, _ in poller.poll():
                found = crew[descriptor].delivered()
                crew[descriptor].fetch(found)
                accepted += unanswered[descriptor]
                spans = (last + 1 - first for ranges in found.values() for first, last in ranges)
                unanswered[descriptor] = sum(spans)
                if began is None and found:
                    began = time.monotonic()
        assert began is not None
        return time.monotonic() - began
