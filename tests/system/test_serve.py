"""`weir serve`: its settings, its refusals, its HTTP port, and how it stops."""

import contextlib
import http.client
import json
import os
import re
import resource
import shutil
import signal
import socket
from pathlib import Path

import pytest
from helpers import list_streams, run, run_weir, wait_until

from tools.server import WEIR, StartFailure

# A network of its own, so that a listener beyond loopback is still out of everyone's reach.
NO_NETWORK = ["unshare", "--map-root-user", "--net"]


def logged(server, key):
    return re.search(rf" {key}=(\S+)", server.latest_log)[1]


def request(server, method, path, **options):
    connection = http.client.HTTPConnection(server.http_address, timeout=30)
    connection.request(method, path, **options)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, json.loads(body) if body else None


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def refusal(start_weir, *flags, **options):
    with pytest.raises(StartFailure) as failure:
        start_weir(*flags, **options)
    assert failure.value.status > 0
    return str(failure.value)


def test_a_flag_beats_a_variable_which_beats_the_file(start_weir, tmp_path):
    config = tmp_path / "weir.toml"
    config.write_text('shards = 5\nmemory = "1GiB"\ndefault_partitions = 7\n')
    variables = {"WEIR_CONFIG": str(config), "WEIR_SHARDS": "4", "WEIR_MEMORY": "0.5GiB"}
    server = start_weir("--shards", 3, environment=variables)
    assert (logged(server, "shards"), logged(server, "memory")) == ("3", "512MiB")
    run_weir(server, "produce", "events", input=b"{}")
    assert list_streams(server) == {"events": 7}


def test_the_default_shard_count_follows_the_usable_cores(start_weir):
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    assert logged(start_weir(wrapper=one_core), "shards") == "1"


def test_every_flag_is_a_variable_a_key_and_in_the_manual(start_weir, tmp_path):
    names = re.findall(r"^ +--([a-z0-9-]+)", run(WEIR, "serve", "--help").stdout.decode(), re.M)
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    assert len(names) > 20
    assert [name for name in names if f"`--{name}" not in manual] == []
    config = tmp_path / "weir.toml"
    # The fixture gives these as flags, which would win.
    for name in set(names) - {"config", "data-dir", "kafka-listen", "sql-listen", "http-listen"}:
        variable = "WEIR_" + name.upper().replace("-", "_")
        assert f"{variable}: " in refusal(start_weir, environment={variable: ""})
        config.write_text(f'{name} = ""')
        assert f"line 1: {name}: " in refusal(start_weir, "--config", config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shards = 1\nshard = 2", "line 2: shard is not a setting"),
        ("[server]\nshards = 2", "outside any section"),
        ("shards = 1.5", "must be a string, an integer or a boolean"),
        ("memory = 2GiB", "as TOML, at line 1"),
        ("max-nesting = 5\nmax_nesting = 6", "is set twice"),
    ],
)
def test_a_mistake_in_the_file_is_refused(start_weir, tmp_path, text, message):
    (tmp_path / "weir.toml").write_text(text)
    assert message in refusal(start_weir, "--config", tmp_path / "weir.toml")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--memory 10MiB", "is not a size from 64MiB"),
        ("--memory lots", "is not a size"),
        ("--memory 99999999999999TiB", "is not a size"),
        ("--memory 64MiB --max-batch-bytes 32MiB", "that --memory has room for"),
        ("--shards 0", "is not a whole number from 1"),
        ("--default-partitions 9 --max-partitions 8", "is above --max-partitions"),
        ("--journal-file-age 5", "is not a duration"),
        ("--kafka-listen 9092", "HOST:PORT"),
        ("--tier2 gs://bucket/prefix", "the only URL is s3://"),
        ("--tier2 s3://bucket/../prefix", "write the URL as s3://bucket/prefix"),
        ("--local-storage 1MiB", "is not a size from 16MiB"),
        ("--advertise PLAINTEXT://localhost", "is not a host"),
        ("--config missing.toml", "no configuration file"),
        ("--shard 2", "--shard"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_written(start_weir, tmp_path, flags, message):
    assert message in refusal(start_weir, *flags.split(), data_dir=tmp_path / "data")
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("flag", ["--kafka-listen", "--sql-listen", "--http-listen"])
def test_an_address_beyond_loopback_needs_insecure(start_weir, flag):
    assert "pass --insecure" in refusal(start_weir, flag, "0.0.0.0:0", wrapper=NO_NETWORK)
    switched_off = (flag, "0.0.0.0:0", "--insecure=false")
    assert "pass --insecure" in refusal(start_weir, *switched_off, wrapper=NO_NETWORK)
    assert "=0.0.0.0:" in start_weir(flag, "0.0.0.0:0", "--insecure", wrapper=NO_NETWORK).log


@pytest.mark.parametrize("flag", ["--kafka-listen", "--sql-listen", "--http-listen"])
def test_a_port_in_use_is_reported_before_storage_is_opened(start_weir, tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = refusal(start_weir, flag, address, data_dir=tmp_path / "data")
    assert f"{flag}: cannot listen on {address}" in message
    assert "stop the program that has this port" in message
    assert not (tmp_path / "data").exists()


def test_directories_are_locked_against_a_second_server(start_weir, tmp_path):
    tier2 = ("--tier2", tmp_path / "tier2")
    first = start_weir(*tier2)
    assert "locked by another Weir server" in refusal(start_weir, data_dir=first.data_dir)
    copy = shutil.copytree(first.data_dir, tmp_path / "copy", ignore=lambda *_: ["reserve"])
    assert "locked by another Weir server" in refusal(start_weir, *tier2, data_dir=copy)
    run_weir(first, "produce", "events", input=b"{}")


def test_history_goes_to_the_given_tier_2_and_needs_it(start_weir, tmp_path):
    server = start_weir("--tier2", tmp_path)
    run_weir(server, "produce", "events", input=b'{"kept":1}')
    server.stop()
    assert any(b'{"kept":1}' in path.read_bytes() for path in tmp_path.glob("objects/*"))
    assert "give the --tier2" in refusal(start_weir, data_dir=server.data_dir)
    server.start()
    assert run_weir(server, "consume", "events").stdout == b'{"kept":1}\n'


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_despite_open_connections(weir, stop_signal):
    run_weir(weir, "produce", "events", input=b"{}")
    with connect(weir.kafka), connect(weir.sql), connect(weir.http_address):
        weir.process.send_signal(stop_signal)
        assert weir.process.wait(10) == 0
    assert weir.log.endswith("msg=stopped\n")
    assert all(re.match(r"time=\S+ level=info msg=", line) for line in weir.log.splitlines())
    weir.start()
    assert run_weir(weir, "consume", "events").stdout == b"{}\n"


def test_the_open_file_limit_is_raised(start_weir):
    server = start_weir(wrapper=["prlimit", "--nofile=100:1000"])
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (1000, 1000)


def test_clients_are_told_the_advertised_host(start_weir):
    server = start_weir("--advertise", "localhost")
    _, described = request(server, "GET", "/v1/server")
    assert described["kafka"] == server.kafka.replace("127.0.0.1", "localhost")
    assert described["sql"] == server.sql.replace("127.0.0.1", "localhost")
    assert f"weir {described['version']}\n" == run(WEIR, "--version").stdout.decode()
    assert described["kafka"] in run("kcat", "-L", "-b", server.kafka).stdout.decode()
    run_weir(server, "produce", "events", input=b"{}")
    assert run_weir(server, "consume", "events").stdout == b"{}\n"


def test_it_is_not_ready_until_storage_is_open(weir):
    weir.stop()
    # Opening a pipe blocks, as a long recovery would.
    (weir.data_dir / "identity").unlink()
    os.mkfifo(weir.data_dir / "identity")
    weir.launch()

    def answer():
        with contextlib.suppress(ConnectionRefusedError):
            return request(weir, "GET", "/ready")

    assert wait_until(answer) == (503, {"error": "the server is starting"})
    weir.kill()


def test_http_answers_what_it_has_and_names_what_it_lacks(shared_weir):
    assert request(shared_weir, "GET", "/ready?probe=1") == (200, {"ready": True})
    assert request(shared_weir, "HEAD", "/ready") == (200, None)
    assert request(shared_weir, "GET", "/x") == (404, {"error": "there is nothing at /x"})
    assert request(shared_weir, "POST", "/ready")[0] == 405


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"GET /ready HTTP/1.1\r\n\r\nGET /ready HTTP/1.0\r\n\r\n", [b"200", b"200"]),
        (b"GET /\xff HTTP/1.0\r\n\r\n", [b"404"]),
        (b"\x00\x00\x00\x10 not HTTP\r\n\r\n", [b"400"]),
        (b"GET /ready HTTP/1.1\r\nLong: " + b"x" * 200_000, [b"431"]),
        (b"POST /ready HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", [b"413"]),
    ],
    ids=["pipelined", "not UTF-8", "garbage", "long header", "long body"],
)
def test_http_requests_are_bounded(shared_weir, sent, statuses):
    with connect(shared_weir.http_address) as connection, connection.makefile("rb") as answers:
        connection.sendall(sent)
        assert re.findall(rb"HTTP/1\.[01] (\d+)", answers.read()) == statuses
