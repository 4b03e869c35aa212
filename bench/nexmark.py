"""The auction site of the Nexmark benchmark: its events, and its questions in Weir's SQL.

Of each 50 events one is a person, three are auctions and the rest are bids.
"""

from pathlib import Path

import duckdb

COLUMNS = {
    "person": "id BIGINT, name TEXT, email TEXT, card TEXT, city TEXT, state TEXT",
    "auction": "id BIGINT, item TEXT, description TEXT, initial_bid BIGINT, reserve BIGINT, "
    "expires TIMESTAMP, seller BIGINT, category BIGINT",
    "bid": "auction BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT",
}
SHARED_COLUMNS = "ts TIMESTAMP, extra TEXT"
WATERMARK = "WATERMARK FOR ts AS ts - INTERVAL '4' SECOND"
SIDE_TABLE = """CREATE TABLE side (slot BIGINT PRIMARY KEY, label TEXT);
INSERT INTO side SELECT n, 'label ' || n FROM generate_series(0, 9999) AS numbers(n)"""

# `pick(salt, size)` is a seeded number below `size`. Half of the bids go to a hot auction and
# three quarters come from a hot bidder. Others may name an auction that has not begun yet.
FIELDS = {
    "person": """n // 50 AS id, 'name ' || pick(1, 100) AS name, pick(2, 999) || '@x.test' AS email,
        pick(3, 10**15)::TEXT AS card, 'city ' || pick(4, 10) AS city,
        ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'][1 + pick(5, 6)] AS state""",
    "auction": """n // 50 * 3 + n % 50 - 1 AS id, 'item ' || pick(1, 9999) AS item,
        md5(n::TEXT) AS description, 100 + pick(2, 999) AS initial_bid,
        1100 + pick(3, 9999) AS reserve, ts + to_milliseconds(1 + pick(4, 3000)) AS expires,
        greatest(0, n // 50 - pick(5, 100)) AS seller, 10 + pick(6, 5) AS category""",
    "bid": """greatest(0, if(pick(1, 2) = 0, n // 5000 * 300, n // 50 * 3 + 10 - pick(2, 110)))
          AS auction,
        greatest(0, if(pick(3, 4) > 0, n // 5000 * 100, n // 50 - pick(4, 1000))) AS bidder,
        (100 * 10 ** (pick(5, 6000000) / 1e6))::BIGINT AS price,
        ['Apple', 'Google', 'Facebook', 'Baidu', 'channel-' || pick(6, 999)][1 + pick(7, 5)]
          AS channel,
        format('https://x.test/{}/{}/{}/item?q=1{}', pick(8, 99), pick(9, 99), pick(10, 99),
               if(pick(11, 9) = 0, '', '&channel_id=' || pick(6, 999))) AS url""",
}
PLACES = {"person": "n % 50 = 0", "auction": "n % 50 BETWEEN 1 AND 3", "bid": "n % 50 > 3"}


def write_events(folder: Path, count: int, seed: int, per_second: int) -> dict[str, Path]:
    """One file of JSON lines for each stream. No two events share a time."""
    paths = {stream: folder / f"{stream}.json" for stream in FIELDS}
    with duckdb.connect() as maker:
        maker.execute(
            f"CREATE MACRO roll(n, salt, size) AS (hash(n * 16 + salt + {seed << 40}) "
            "% size::UBIGINT)::BIGINT"
        )
        times = f"TIMESTAMP '2026-03-01 23:59:30' + to_microseconds(n * {10**6 // per_second})"
        for stream, path in paths.items():
            fields = FIELDS[stream].replace("pick(", "roll(n, ")
            maker.execute(f"""
                COPY (SELECT {fields}, ts, md5(ts::TEXT) AS extra
                      FROM (SELECT n, {times} AS ts FROM range({count}) AS numbers(n))
                      WHERE {PLACES[stream]}) TO '{path}'""")
    return paths


def create_streams(partitions: int) -> str:
    return ";".join(
        f"CREATE STREAM {stream} ({columns}, {SHARED_COLUMNS}, {WATERMARK})"
        f" WITH (partitions = {partitions})"
        for stream, columns in COLUMNS.items()
    )


def _by_price(count: str, name: str) -> str:
    bands = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"]
    filtered = (f"{count} FILTER (WHERE {band}) AS {name}{n}" for n, band in enumerate(bands))
    return ", ".join([f"{count} AS {name}", *filtered])


def _best(columns: str, source: str, group: str, order: str, count: int = 1) -> str:
    place = f"row_number() OVER (PARTITION BY {group} ORDER BY {order}) AS place"
    return f"SELECT * FROM (SELECT {columns}, {place} FROM {source}) AS r WHERE place <= {count}"


BID = "auction, bidder, price, ts, extra"
BIDS = _by_price("count(*)", "bids")
PEOPLE = f"{_by_price('count(DISTINCT bidder)', 'b')}, {_by_price('count(DISTINCT auction)', 'a')}"
DAY = "CAST(ts AS DATE)"
WINDOW = "window_start, window_end"
VALID_BIDS = "auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires"
TUMBLE = "tumble({}, ts, INTERVAL '10' SECOND)"
PER_AUCTION = f"""(SELECT auction, count(*) AS num, {WINDOW}
    FROM hop(bid, ts, INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY auction, {WINDOW})"""
WINNING = _best(
    "a.id, a.item, a.seller, b.bidder, b.price, b.ts", VALID_BIDS, "a.id", "b.price DESC, b.ts"
)

DERIVED = "q10"
QUERIES = {
    "q0": f"SELECT {BID} FROM bid",
    "q1": "SELECT auction, bidder, 0.908 * price AS price, ts, extra FROM bid",
    "q2": "SELECT auction, price FROM bid WHERE auction % 123 = 0",
    "q3": """SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
        WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
    "q4": f"""SELECT category, avg(top) AS mean FROM (SELECT a.category, max(b.price) AS top
        FROM {VALID_BIDS} GROUP BY a.id, a.category) AS tops GROUP BY category""",
    "q5": f"""SELECT c.auction, c.num FROM {PER_AUCTION} AS c JOIN
        (SELECT max(num) AS most, {WINDOW} FROM {PER_AUCTION} AS c GROUP BY {WINDOW}) AS m
        ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num >= m.most""",
    "q6": f"""SELECT seller, avg(price) OVER (PARTITION BY seller ORDER BY ts
        ROWS BETWEEN 10 PRECEDING AND CURRENT ROW) AS mean FROM ({WINNING}) AS w""",
    "q7": f"""SELECT b.auction, b.price, b.bidder, b.ts, b.extra FROM bid b JOIN
        (SELECT max(price) AS top, window_end FROM {TUMBLE.format("bid")} GROUP BY {WINDOW}) AS m
        ON b.price = m.top AND b.ts BETWEEN m.window_end - INTERVAL '10' SECOND AND m.window_end""",
    "q8": f"""SELECT p.id, p.name, p.window_start FROM
        (SELECT id, name, {WINDOW} FROM {TUMBLE.format("person")} GROUP BY id, name, {WINDOW}) AS p
        JOIN (SELECT seller, {WINDOW} FROM {TUMBLE.format("auction")} GROUP BY seller, {WINDOW}) a
        ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""",
    "q9": WINNING,
    "q10": f"SELECT {BID}, {DAY} AS on_day, extract(HOUR FROM ts) AS at_hour FROM bid",
    "q11": f"""SELECT bidder, count(*) AS bids, {WINDOW}
        FROM session(bid, ts, INTERVAL '10' SECOND, bidder) GROUP BY bidder, {WINDOW}""",
    "q12": f"""SELECT bidder, count(*) AS bids, {WINDOW}
        FROM tumble((SELECT bidder, _timestamp AS arrival FROM bid), arrival, INTERVAL '10' SECOND)
        GROUP BY bidder, {WINDOW}""",
    "q13": "SELECT auction, bidder, price, ts, label FROM bid JOIN side ON auction % 10000 = slot",
    "q14": """SELECT auction, bidder, 0.908 * price AS price,
        CASE WHEN extract(HOUR FROM ts) BETWEEN 8 AND 18 THEN 'day'
             WHEN extract(HOUR FROM ts) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS part,
        ts, extra, char_length(extra) - char_length(replace(extra, 'c', '')) AS cs
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
    "q15": f"SELECT {DAY} AS on_day, {BIDS}, {PEOPLE} FROM bid GROUP BY {DAY}",
    "q16": f"""SELECT channel, {DAY} AS on_day, max(extract(MINUTE FROM ts)) AS latest, {BIDS},
        {PEOPLE} FROM bid GROUP BY channel, {DAY}""",
    "q17": f"""SELECT auction, {DAY} AS on_day, {BIDS}, min(price) AS low, max(price) AS high,
        avg(price) AS mean, sum(price) AS total FROM bid GROUP BY auction, {DAY}""",
    "q18": _best(f"{BID}, channel, url", "bid", "bidder, auction", "ts DESC"),
    "q19": _best(f"{BID}, channel, url", "bid", "auction", "price DESC, ts", 10),
    "q20": """SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, a.item, a.description,
        a.initial_bid, a.reserve, a.expires, a.seller
        FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10""",
    "q21": """SELECT auction, bidder, price, channel,
        CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
          WHEN 'baidu' THEN '3' ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS number
        FROM bid WHERE url LIKE '%&channel_id=%'
          OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')""",
    "q22": """SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1,
        split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3 FROM bid""",
}


def create_view(name: str) -> str:
    return (
        f"CREATE {'STREAM' if name == DERIVED else 'MATERIALIZED VIEW'} {name} AS {QUERIES[name]}"
    )
