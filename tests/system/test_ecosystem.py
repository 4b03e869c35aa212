"""The quick part of `make compat`: Kafka Streams, and the most used of Kafka's tools."""

import pytest

from tests.compat import test_tools as tools
from tests.compat.payments import run_pipeline
from tests.compat.test_streams import streams_instance


def test_kafka_streams_gives_exact_totals_through_kills(weir, tmp_path):
    run_pipeline(weir, [streams_instance(weir, tmp_path)], kills=2, seed=1)


@pytest.mark.parametrize(
    "check",
    [
        tools.test_topics_creates_grows_and_describes,
        tools.test_configs_sets_and_describes,
        tools.test_consumer_groups_resets_offsets_and_shows_lag,
        tools.test_console_share_consumer_gets_released_records_again,
    ],
)
def test_kafka_tools(shared_weir, check):
    check(shared_weir)
