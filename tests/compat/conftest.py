"""Runs other people's programs against Weir or, to check the tests themselves, Apache Kafka."""

import shutil
import sys

import pytest

from tools.peers import ApacheKafka
from tools.server import Weir

KAFKA_SETTINGS = {
    # Flink's sink asks for an hour.
    "transaction.max.timeout.ms": 3_600_000,
    # These only make a single broker quicker to start, and to form groups.
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "share.coordinator.state.topic.num.partitions": 2,
    "group.initial.rebalance.delay.ms": 100,
}
# Tiering, compaction and the freeing of space then go on between kills, and are cut short by them.
WEIR_FLAGS = ("--journal-file-age", "2s", "--rewrite-interval", "1s")
KAFKA_JAVA_OPTIONS = ("-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def pytest_addoption(parser):
    parser.addoption("--broker", choices=("weir", "kafka"), default="weir")
    parser.addoption("--seed", type=int, default=1, help="picks what is killed, and when")
    parser.addoption("--kills", type=int, default=12, help="rounds of kill -9 for each pipeline")


@pytest.fixture(scope="module")
def broker(request, tmp_path_factory):
    if request.config.getoption("broker") == "kafka":
        with ApacheKafka(KAFKA_SETTINGS, java_options=KAFKA_JAVA_OPTIONS) as kafka:
            yield kafka
        return
    folder = tmp_path_factory.mktemp("weir")
    weir = Weir(folder, *WEIR_FLAGS)
    weir.start()
    try:
        yield weir
    finally:
        print(f"The log of Weir is in {folder}", file=sys.stderr)
        weir.stop()
    shutil.rmtree(weir.data_dir)


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def kills(request):
    return request.config.getoption("kills")
