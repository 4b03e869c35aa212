"""Watermarks, windows that close, and late events."""

import datetime
import time

from test_materialized_views import until

MINUTES = """SELECT extract(minute FROM window_start)::INTEGER AS minute, count(*) AS hits
             FROM tumble(clicks, ts, INTERVAL '1 minute') GROUP BY window_start"""


def at(*times):
    return [{"who": 1, "ts": f"2026-01-01 00:{moment}"} for moment in times]


def clicks(site, delay="5 seconds", options="partitions = 1"):
    site.run(f"""CREATE STREAM clicks (who INTEGER, ts TIMESTAMP,
                   WATERMARK FOR ts AS ts - INTERVAL '{delay}') WITH ({options})""")


def closing(site):
    site.run(f"CREATE MATERIALIZED VIEW minutes AS {MINUTES} EMIT ON WINDOW CLOSE")


def minutes(site):
    return site.rows("SELECT * FROM minutes ORDER BY 1")


def test_without_a_watermark_a_late_event_corrects_its_window(site):
    site.run("CREATE STREAM clicks (who INTEGER, ts TIMESTAMP)")
    site.run(f"CREATE MATERIALIZED VIEW minutes AS {MINUTES}")
    for moment in ("00:10", "30:00", "00:20"):
        site.produce("clicks", at(moment))
        minutes(site)
    assert minutes(site) == [(0, 2), (30, 1)]


def test_a_window_closes_once_and_refresh_folds_in_late_events(site):
    clicks(site)
    closing(site)
    site.produce("clicks", at("00:10", "01:02", "00:59"))
    assert minutes(site) == []
    site.produce("clicks", at("01:06"))
    assert minutes(site) == [(0, 2)]
    notices = []
    site.session.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    site.produce("clicks", at("00:30"))
    assert minutes(site) == [(0, 2)]
    assert "late" in " ".join(notices)
    assert site.column("SELECT late_rows FROM weir_views") == [1]
    site.run("REFRESH MATERIALIZED VIEW minutes")
    assert minutes(site) == [(0, 3)]


def test_an_empty_partition_and_a_quiet_stream_hold_no_window_back(site):
    clicks(site, "1 second", "partitions = 3, watermark_idle = '1 second'")
    closing(site)
    site.produce("clicks", at("00:10", "01:59"), partition=1)
    until(lambda: minutes(site) == [(0, 1), (1, 1)])


def test_a_backlogged_partition_is_not_taken_for_idle(site):
    clicks(site, options="partitions = 2, watermark_idle = '1 second'")
    closing(site)
    early = at(*(f"{n // 6000:02}:{n // 100 % 60:02}" for n in range(180_000)))
    producer = site.producer(transactional_id="both", queue_buffering_max_messages=10**6)
    producer.init_transactions()
    producer.begin_transaction()
    site.produce("clicks", early, producer, partition=0)
    site.produce("clicks", at("59:00"), producer, partition=1)
    time.sleep(1.5)
    producer.commit_transaction()
    until(lambda: len(minutes(site)) >= 30)
    assert minutes(site)[:30] == [(n, 6000) for n in range(30)]


def test_an_event_dated_next_year_makes_none_late(site):
    clicks(site)
    closing(site)
    next_year = datetime.datetime.now() + datetime.timedelta(days=365)
    site.produce("clicks", [{"who": 1, "ts": str(next_year)}])
    assert minutes(site) == []
    site.produce("clicks", at("00:10", "02:00"))
    assert minutes(site) == [(0, 1)]


def test_a_session_stays_open_for_an_event_within_its_gap_and_lateness(site):
    clicks(site, "2 minutes")
    site.run("""CREATE MATERIALIZED VIEW visits AS SELECT who, count(*) AS hits
                FROM session(clicks, ts, INTERVAL '1 minute', who)
                GROUP BY who, window_start, window_end EMIT ON WINDOW CLOSE""")
    for moment in ("00:00", "01:40", "02:30", "00:50"):
        site.produce("clicks", at(moment))
        assert site.rows("SELECT * FROM visits") == []
    site.produce("clicks", at("10:00"))
    assert site.rows("SELECT * FROM visits") == [(1, 4)]


def test_a_filter_on_time_keeps_rows_that_are_out_of_order(site):
    site.run("CREATE STREAM clicks (who INTEGER)")
    for moment in (9000, 1000, 8000, 2000):
        site.produce("clicks", [{"who": moment}], timestamp=moment)
    site.run("CHECKPOINT")
    site.run("""CREATE MATERIALIZED VIEW early AS SELECT who FROM clicks
                WHERE _timestamp < '1970-01-01 00:00:05+00'""")
    site.produce("clicks", [{"who": 3000}], timestamp=3000)
    assert site.column("SELECT who FROM early ORDER BY 1") == [1000, 2000, 3000]
