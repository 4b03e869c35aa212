"""`weir bench`, checked against what other clients find in the stream, and the results table."""

import collections
import json
import signal
import time

import pytest
from helpers import create_stream, delete_stream, kcat, run, run_weir, spawn_weir, wait_until

from bench import table
from bench.run import Row
from tools.server import WEIR


def bench(server, command):
    return json.loads(run_weir(server, "bench", *command.split()).stdout)


def read(server, stream, layout):
    arguments = ["-C", "-t", stream, "-e", "-X", "fetch.wait.max.ms=5", "-X", "check.crcs=true"]
    return kcat(server, *arguments, "-f", layout + "\n").decode().splitlines()


@pytest.mark.parametrize("per_request", [1, 3, 2400])
def test_counts_match_the_stream(shared_weir, per_request):
    target = f"--stream counted{per_request} --connections 3"
    shape = f"--partitions 4 --records-per-request {per_request} --record-bytes 70"
    written = bench(shared_weir, f"produce {target} {shape} --records 4800")
    assert written["records"] == written["end_offsets"] == 4800
    assert written["requests"] == 4800 // per_request
    found = collections.Counter(read(shared_weir, f"counted{per_request}", "%p %S"))
    assert found == {f"{partition} 70": 1200 for partition in range(4)}
    consumed = bench(shared_weir, f"consume {target} --broker {shared_weir.kafka}")
    assert (consumed["records"], consumed["bytes"]) == (4800, written["bytes"])


def test_latency_counts_from_when_a_request_was_due(weir):
    create_stream(weir, "bench")
    paced = ["--rate", 200, "--records-per-request", 1, "--duration", "3s"]
    with spawn_weir(weir, "bench", "produce", *paced) as process:
        kcat(weir, "-C", "-t", "bench", "-o", "beginning", "-c", "1")
        # A generator that fell behind and timed from the actual send would hide this pause.
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        process.send_signal(signal.SIGCONT)
        measured = json.loads(process.communicate(timeout=30)[0])
    assert measured["records"] == 600
    assert measured["latency_ms"]["p99"] > 300


def test_the_tail_reader_counts_only_new_records(shared_weir):
    kcat(shared_weir, "-P", "-t", "tail", input=b"old\n" * 100_000)
    paced = ["--stream", "tail", "--rate", 1000, "--records-per-request", 1, "--duration", "60s"]
    with spawn_weir(shared_weir, "bench", "produce", *paced):
        followed = bench(shared_weir, "consume --stream tail --from end --duration 1s")
    assert 0 < followed["records"] <= followed["end_offsets"] - 100_000


@pytest.mark.parametrize(
    ("disturb", "message"),
    [
        (lambda server: kcat(server, "-P", "-t", "bench", input=b"x"), b"acknowledgements put"),
        (lambda server: delete_stream(server, "bench"), b"Kafka error 3"),
        (lambda server: server.kill(), b"connection to the broker was lost"),
    ],
    ids=["extra record", "refusal", "crash"],
)
def test_a_run_that_went_wrong_reports_no_figures(weir, disturb, message):
    create_stream(weir, "bench")
    paced = ["--rate", 100, "--records-per-request", 1, "--duration", "2s"]
    with spawn_weir(weir, "bench", "produce", *paced) as process:
        wait_until(lambda: read(weir, "bench", "%o"))
        disturb(weir)
        output, errors = process.communicate(timeout=30)
    assert (process.returncode, output) == (1, b"")
    assert message in errors


def test_events_follow_from_the_seed(shared_weir):
    def printed(seed):
        return run(WEIR, "bench", "events", "--records", 2400, "--seed", seed).stdout.decode()

    lines = printed(7).splitlines()
    events = list(map(json.loads, lines))
    assert {len(event) for event in events} == {8}
    assert len({tuple(event) for event in events}) > 1
    assert 170 < len(printed(7)) / len(lines) < 230
    assert list(json.loads(printed(8).splitlines()[0])) != list(events[0])
    bench(shared_weir, "produce --stream events --events --records 2400 --seed 7")
    assert read(shared_weir, "events", "%s") == lines


@pytest.mark.parametrize(
    ("weir_figure", "higher_is_better", "is_met"),
    [(20, True, True), (19, True, False), (20, False, True), (21, False, False)],
)
def test_a_goal_is_met_only_within_its_bound(weir_figure, higher_is_better, is_met):
    assert Row("I1", "", "", weir_figure, "Kafka", 10, 2, higher_is_better).is_met == is_met


def test_a_partial_run_keeps_the_other_goals_rows(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"above\n{table.BEGIN}\n{table.END}\nbelow\n")
    table.rewrite(page, ["| I1 | old a |", "| I1 | old b |", "| I2 | kept |"])
    table.rewrite(page, ["| I1 | new |"])
    lines = page.read_text().splitlines()
    assert lines[2:6] == [*table.HEADER, "| I1 | new |", "| I2 | kept |"]
    assert (lines[0], lines[-1]) == ("above", "below")
