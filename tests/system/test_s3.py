"""Tier 2 in S3, which MinIO stands for."""

from helpers import kcat


def test_history_is_read_back_from_the_bucket(start_on_s3, minio):
    server = start_on_s3("--shards", 1, "--journal-file-bytes", "12MiB")
    lines = b"".join(b"%09d" % number * 100 + b"\n" for number in range(20_000))
    kcat(server, "-P", "-t", "events", input=lines)
    server.restart()
    assert max(minio.sizes("objects/").values()) > 12 << 20
    assert not (server.data_dir / "tier2").exists()
    assert kcat(server, "-C", "-t", "events", "-e", "-q") == lines
