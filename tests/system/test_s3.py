"""Tier 2 in S3, which MinIO stands for."""

import collections
import contextlib
import os
import socket
import time

import psycopg
import pytest
from helpers import create_stream, kcat, wait_until
from history import History
from kafka_protocol import (
    Client,
    base_offsets,
    batch,
    partitions_of,
    produce_fields,
    request,
)
from s3_relay import Answer, relay
from s3_trials import BEHIND, MIB, Noise, outgrow_the_disk, survive_an_outage
from stored import sql
from transaction_protocol import codes_in

from tools.minio import SECRET_KEY
from tools.server import StartFailure

UNTOUCHED = ("--rewrite-interval", "1h")


def write_line(server, stream, line):
    kcat(server, "-P", "-t", stream, input=line + b"\n")


def read_lines(server, stream, start="beginning"):
    return kcat(server, "-C", "-t", stream, "-o", start, "-e", "-q", "-X", "fetch.wait.max.ms=5")


def refusal(start_on_s3, *flags, **environment):
    with pytest.raises(StartFailure) as failure:
        start_on_s3("--log-level", "debug", *flags, environment=environment)
    assert failure.value.status == 1
    assert SECRET_KEY not in str(failure.value)
    return str(failure.value)


def test_a_stream_outgrows_the_local_disk(start_on_s3, minio):
    outgrow_the_disk(start_on_s3, minio, local_mib=32, written_mib=200, memory_mib=256)


def test_an_outage_under_load_loses_nothing(start_on_s3, minio):
    survive_an_outage(start_on_s3, minio, seconds=0)


def test_what_keeps_the_bucket_from_being_used_is_reported_at_start(start_on_s3, minio):
    message = refusal(start_on_s3, AWS_SECRET_ACCESS_KEY=SECRET_KEY + "-mistyped")
    assert "SignatureDoesNotMatch" in message and "check AWS_ACCESS_KEY_ID" in message
    assert "InvalidAccessKeyId" in refusal(start_on_s3, AWS_ACCESS_KEY_ID="nobody")
    message = refusal(start_on_s3, "--tier2", "s3://no-such-bucket/weir")
    assert "NoSuchBucket" in message and "s3://no-such-bucket/weir/" in message
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        message = refusal(start_on_s3, AWS_ENDPOINT_URL=endpoint)
    assert "connect" in message and "AWS_ENDPOINT_URL" in message
    assert minio.sizes() == {}


def test_a_service_that_ignores_conditions_is_refused(start_on_s3, minio):
    def handle(request):
        answer = request.forward()
        return Answer(200, [("ETag", '"0"')]) if answer.status == 412 else answer

    with relay(minio, handle) as environment:
        assert "ignores If-Match or If-None-Match" in refusal(start_on_s3, **environment)
    assert minio.sizes() == {}


def test_requests_that_fail_before_or_after_they_land_are_repeated(start_on_s3, minio):
    attempts = collections.Counter()

    def handle(request):
        key = (request.method, request.path, request.headers.get("range"), hash(request.body))
        attempts[key] += 1
        if attempts[key] == 1:
            return Answer(503, [])
        answer = request.forward()
        if attempts[key] > 2:
            return answer
        if request.method == "GET" and answer.status == 206:
            return Answer(answer.status, answer.headers, answer.body[: len(answer.body) // 2])
        return None

    with relay(minio, handle) as environment:
        server = start_on_s3("--shards", 1, *UNTOUCHED, environment=environment)
        noise = Noise(server, "events")
        noise.write(3 * MIB)
        server.restart()
        noise.check()
        server.stop()
    assert "level=error" not in server.log
    assert any(method == "GET" and ranged for method, _, ranged, _ in attempts)


def test_a_large_file_goes_in_checked_parts_and_none_are_left_over(start_on_s3, minio):
    spoiled = []

    def handle(request):
        if "partNumber=2" in request.path and not spoiled:
            spoiled.append(request.path)
            request.body = request.body[:1000] + request.body[1000:1100][::-1] + request.body[1100:]
        return request.forward()

    def uploads():
        listing = minio.client.list_multipart_uploads(Bucket=minio.bucket)
        return [upload["Key"] for upload in listing.get("Uploads", [])]

    for key in (minio.prefix + "objects/abandoned", "somebody/elses"):
        minio.client.create_multipart_upload(Bucket=minio.bucket, Key=key)
    with relay(minio, handle) as environment:
        server = start_on_s3(
            "--shards", 1, "--journal-file-bytes", "9MiB", *UNTOUCHED, environment=environment
        )
        noise = Noise(server, "events")
        noise.write(11 * MIB)
        wait_until(lambda: minio.sizes("objects/"))
        server.stop()
    assert spoiled and uploads() == ["somebody/elses"]
    first = minio.prefix + min(minio.sizes("objects/"))
    facts = minio.client.head_object(Bucket=minio.bucket, Key=first, ChecksumMode="ENABLED")
    assert facts["ETag"].endswith('-2"') and facts["ChecksumCRC32C"]
    again = start_on_s3(data_dir=server.data_dir)
    assert sql(again, "SELECT count(*) FROM events") == [(noise.sent,)]


def test_a_damaged_object_fails_only_its_range_until_it_is_mended(start_on_s3, minio):
    server = start_on_s3("--shards", 1, *UNTOUCHED)
    sql(server, "CREATE STREAM events (word TEXT)")
    lines = [b'{"word": "%s"}' % word for word in (b"first", b"second", b"third")]
    for line in lines:
        write_line(server, "events", line)
    server.stop()
    [name] = minio.sizes("objects/")
    intact = minio.get(name)
    minio.put(name, intact.replace(b"second", b"secund"))
    server.start()

    def values(condition):
        return sql(server, f"SELECT word FROM events WHERE {condition}")

    with pytest.raises(psycopg.errors.IoError, match=f"{minio.url}/{name}.*offsets 1 to 1"):
        values("_offset = 1")
    assert values("_offset = 0") == [("first",)]
    assert read_lines(server, "events", 2) == lines[2] + b"\n"
    minio.put(name, intact)
    # The reads of its neighbours may have left the damage in the cache, until it is met.
    with contextlib.suppress(psycopg.errors.IoError):
        values("_offset = 1")
    assert read_lines(server, "events").splitlines() == lines


def test_history_is_served_from_the_cache_and_a_damaged_cache_from_the_bucket(start_on_s3, minio):
    ranged_reads = []

    def handle(request):
        if "range" in request.headers:
            ranged_reads.append(request.path)
        return request.forward()

    with relay(minio, handle) as environment:
        flags = ("--shards", 1, "--memory", "64MiB", "--journal-file-bytes", "2MiB", *UNTOUCHED)
        server = start_on_s3(*flags, environment=environment)
        noise = Noise(server, "events")
        noise.write(30 * MIB)
        noise.check()
        assert ranged_reads == []
        for path in sorted((server.data_dir / "cache").iterdir())[:3]:
            path.write_bytes(path.read_bytes()[::-1])
        noise.check()
        assert ranged_reads
        server.stop()


def test_a_store_that_hangs_holds_up_neither_the_tail_nor_a_stop(start_on_s3, minio):
    server = start_on_s3(*UNTOUCHED)
    write_line(server, "old", b"in the bucket")
    create_stream(server, "new")
    server.restart()
    minio.server.pause()
    with contextlib.ExitStack() as stack:
        stuck = [stack.enter_context(History(server).consumer({"old": 1})) for _ in range(12)]
        assert not any(consumer.poll(0.05) for consumer in stuck)
        began = time.monotonic()
        # Enough batches for an index page, which is not read on the shard's thread.
        lines = b"".join(b"%d\n" % number for number in range(100))
        kcat(server, "-P", "-t", "new", "-X", "batch.num.messages=1", input=lines)
        assert read_lines(server, "new") == lines
        assert sql(server, "SELECT count(*) FROM new") == [(100,)]
        assert time.monotonic() - began < 9
        server.process.terminate()
        assert server.process.wait(40) == 1
    assert "the next start will recover" in server.latest_log
    minio.server.resume()
    server.start()
    assert read_lines(server, "new") == lines
    assert read_lines(server, "old") == b"in the bucket\n"


def test_a_bucket_with_versioning_keeps_no_erased_byte(start_on_s3, minio):
    minio.keep_versions()
    server = start_on_s3(*UNTOUCHED)
    for line in (b"needle", b"hay"):
        write_line(server, "events", line)
    sql(server, "CHECKPOINT")
    [journal] = [name for name in minio.sizes("objects/") if b"needle" in minio.get(name)]
    # As a delete leaves things when a crash comes before the versions go.
    minio.put("objects/half-deleted", b"needle")
    minio.remove("objects/half-deleted")
    sql(server, "DROP STREAM events PURGE")
    sql(server, "VACUUM FULL")
    listing = minio.client.list_object_versions(
        Bucket=minio.bucket, Prefix=minio.prefix + "objects"
    )
    assert not listing.get("DeleteMarkers")
    assert all(version["IsLatest"] for version in listing.get("Versions", []))
    assert journal not in minio.sizes("objects/")
    assert not any(b"needle" in path.read_bytes() for path in (server.data_dir / "cache").iterdir())


@pytest.mark.parametrize("is_remote", [True, False], ids=["bucket", "directory"])
def test_a_long_run_is_served_once_its_object_is_put_back(
    start_weir, start_on_s3, minio, is_remote
):
    server = (start_on_s3 if is_remote else start_weir)("--shards", 1, *UNTOUCHED)
    client = Client(server)
    client.create("events")
    values = [os.urandom(100_000) for _ in range(12)]
    for value in values:
        client.produce("events", batch(value))
    server.stop()
    if is_remote:
        [name] = minio.sizes("objects/")
        intact = minio.get(name)
    else:
        [path] = (server.data_dir / "tier2" / "objects").iterdir()
        intact = path.read_bytes()

    def put(contents):
        if is_remote:
            minio.put(name, contents)
        else:
            path.unlink()
            path.write_bytes(contents)

    def fetch():
        return partitions_of(Client(server).fetch("events", {0: 5}))[0]

    put(intact.replace(values[5], values[5][::-1]))
    server.start()
    assert fetch()["error_code"]
    put(intact)
    assert base_offsets(wait_until(lambda: not (got := fetch())["error_code"] and got, 10))[0] == 5


def test_waiting_writes_leave_memory_for_other_large_requests(start_on_s3, minio):
    server = start_on_s3("--shards", 1, "--local-storage", "16MiB", "--memory", "64MiB")
    client = Client(server)
    client.create("events")
    client.create("wide", 2000)
    minio.server.stop()
    write = request("Produce", 9, 1, **produce_fields("events", batch(os.urandom(900_000))))
    writers = [Client(server) for _ in range(25)]
    for writer in writers:
        writer.socket.settimeout(0.05)
        with contextlib.suppress(TimeoutError):
            writer.socket.sendall(write)
    wait_until(lambda: BEHIND in server.log)
    offsets = [
        {"partition_index": index, "committed_offset": 0, "committed_metadata": ""}
        for index in range(2000)
    ]
    topics = [{"name": "wide", "partitions": offsets}]
    answer = client.call(
        "OffsetCommit", 8, group_id="group", generation_id_or_member_epoch=-1, topics=topics
    )
    assert set(codes_in(answer)) == {0}
