"""Searches stored files for some bytes, through every compression and encoding in them."""

import contextlib
import io
import re
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

# A record batch from its length to its attributes, of which the lowest bits name a codec.
COMPRESSED_BATCH = re.compile(
    rb"(?=(\x00...)....\x02....\x00([\x01-\x04\x09-\x0c\x11-\x14]))", re.DOTALL
)
BATCH_CODECS = {1: "gzip", 2: "snappy", 3: "lz4", 4: "zstd"}
ZSTD_FRAME = re.compile(rb"\x28\xb5\x2f\xfd")
GZIP_MEMBER = re.compile(rb"\x1f\x8b\x08")


def inflate(codec, compressed):
    if codec != "snappy":
        return pa.input_stream(pa.py_buffer(compressed), compression=codec).read()
    size = 0
    for place, byte in enumerate(compressed[:4]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return pa.decompress(compressed, size, codec, asbytes=True)


def parquet_parts(content):
    file = pq.ParquetFile(io.BytesIO(content))
    yield "parquet rows", repr(file.read().to_pydict()).encode()
    groups = file.metadata.to_dict()["row_groups"]
    statistics = [column["statistics"] for group in groups for column in group["columns"]]
    yield "parquet statistics", repr(statistics).encode()


def parts_of(content):
    """Yields the kind and the bytes of all that decodes. Frames are sought at every position, so
    that those in part of a file, or in one that nothing refers to, count too."""
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        yield from parquet_parts(content)
    if content.startswith(b"Obj\x01"):
        yield "avro", repr(list(fastavro.reader(io.BytesIO(content)))).encode()
    for found in COMPRESSED_BATCH.finditer(content):
        codec = BATCH_CODECS[found[2][0] & 7]
        records = content[found.start() + 53 : found.start() + 4 + int.from_bytes(found[1])]
        with contextlib.suppress(OSError, pa.ArrowException):
            yield f"{codec} batch", inflate(codec, records)
    view = memoryview(content)
    for found in ZSTD_FRAME.finditer(content):
        with contextlib.suppress(zstandard.ZstdError):
            frame = zstandard.ZstdDecompressor().decompressobj()
            yield "zstd frame", frame.decompress(view[found.start() :])
    for found in GZIP_MEMBER.finditer(content):
        with contextlib.suppress(zlib.error):
            yield "gzip member", zlib.decompressobj(31).decompress(view[found.start() :])


def layers_with(needle, content):
    """The kinds of encoding under which the needle lies. `plain` stands for none."""
    found = {"plain"} if needle in content else set()
    for kind, part in parts_of(content):
        if inner := layers_with(needle, part):
            found |= {kind} | (inner - {"plain"})
    return found


def files_under(folder):
    """Every file's content by its path, read again if files came or went meanwhile."""

    def paths():
        return sorted(path for path in Path(folder).rglob("*") if path.is_file())

    while True:
        with contextlib.suppress(FileNotFoundError):
            listed = paths()
            contents = {str(path.relative_to(folder)): path.read_bytes() for path in listed}
            if listed == paths():
                return contents


def objects_in(prefix):
    """The same for a bucket, with the old versions of its objects."""
    client, bucket = prefix.client, prefix.bucket

    def versions():
        pages = client.get_paginator("list_object_versions").paginate(Bucket=bucket)
        return [
            (one["Key"], one["VersionId"]) for page in pages for one in page.get("Versions", [])
        ]

    while True:
        with contextlib.suppress(client.exceptions.ClientError):
            listed, contents = versions(), {}
            for key, version in listed:
                answer = client.get_object(Bucket=bucket, Key=key, VersionId=version)
                contents[f"{version}/{key}"] = answer["Body"].read()
            if listed == versions():
                return contents


def search(needle, files):
    """The layers that hold the needle, for each file that has it in its name or its content."""
    found = {
        name: layers_with(needle, name.encode() + b"\0") | layers_with(needle, content)
        for name, content in files.items()
    }
    return {name: layers for name, layers in found.items() if layers}
