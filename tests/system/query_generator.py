"""Random queries over three small tables, whose results do not depend on the engine."""

import random

SCHEMA = """
CREATE TABLE a (id int PRIMARY KEY, k smallint, n bigint NOT NULL, d numeric(8, 2), s text)
CREATE INDEX ON a (k)
CREATE INDEX ON a (d DESC, s)
CREATE TABLE b (id bigint, k int, n int NOT NULL, d numeric(20, 1), s text, PRIMARY KEY (id, n))
CREATE INDEX ON b (s, k)
CREATE TABLE c (id int, k bigint, n smallint NOT NULL, d numeric(4, 0), s text)
"""
# What a function declares, and what stands for each in a query of a client.
VARIABLES = {
    "v_small": ("smallint", "3"),
    "v_big": ("bigint", "7"),
    "v_huge": ("bigint", "5000000000"),
    "v_exact": ("numeric(10, 3)", "4.500"),
    "v_null": ("int", "NULL"),
    "v_text": ("text", "'m'"),
}
INTEGERS = ["id", "k", "n"]
NUMBERS = [*INTEGERS, "d"]
COMPARISONS = ["=", "=", "=", "<", "<=", ">", ">=", "<>"]


def contents(seed=1):
    """Gives an INSERT for each table."""
    chance = random.Random(seed)

    def maybe(value):
        return "NULL" if chance.random() < 0.2 else value

    for table, count in {"a": 14, "b": 18, "c": 9}.items():
        rows = []
        for place in range(count):
            key = place // 2 if table == "b" else place - 2
            values = [
                maybe(chance.randrange(8)) if table == "c" else key,
                maybe(chance.randrange(-1, 8)),
                place % 5,
                maybe(chance.randrange(-2, 16) / 2),
                maybe(f"'{chance.choice('amz')}'"),
            ]
            rows.append(f"({', '.join(map(str, values))})")
        yield f"INSERT INTO {table} VALUES {', '.join(rows)}"


class Generator:
    """Every relation that it makes has the columns id, k, n, d and s."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.count = 0
        self.tables = ["a", "b", "c"]

    def pick(self, *choices):
        return self.chance.choice(choices)

    def often(self, probability):
        return self.chance.random() < probability

    def column(self, names, columns=NUMBERS):
        return f"{self.pick(*names)}.{self.pick(*columns)}"

    def constant(self):
        if self.often(0.4):
            return self.pick("v_small", "v_small", "v_big", "v_huge", "v_exact", "v_null")
        return self.pick(*map(str, range(-1, 9)), "2.5", "3.00", "-0.5", "40000", "4.51")

    def number(self, names, depth):
        kind = self.chance.randrange(10)
        if kind == 0:
            return f"({self.column(names, INTEGERS)} + {self.pick(1, 'v_small')})"
        if kind == 1:
            return f"coalesce({self.column(names)}, 1)"
        if kind == 2 and depth > 0:
            source, inner, where = self.body(names, depth - 1)
            return f"(SELECT {self.aggregate(inner)} FROM {source} {where})"
        if kind == 3 and depth > 0:
            source, inner, where = self.body(names, depth - 1)
            return f"(SELECT {self.column(inner)} FROM {source} {where} {self.order(1)} LIMIT 1)"
        return self.column(names)

    def aggregate(self, names):
        column = self.column(names)
        call = self.pick("count(*)", f"min({column})", f"max({column})", f"sum({column})",
                         f"count({column})", f"count(DISTINCT {column})")  # fmt: skip
        if self.often(0.15):
            call += f" FILTER (WHERE {self.column(names)} > {self.constant()})"
        return call

    def condition(self, names, depth):
        column = self.column(names)
        kind = self.chance.randrange(14 if depth > 0 else 10)
        if kind < 3:
            sides = [column, self.constant()]
            self.chance.shuffle(sides)
            return f" {self.pick(*COMPARISONS)} ".join(sides)
        if kind == 3:
            return f"{column} {self.pick(*COMPARISONS)} {self.number(names, depth)}"
        if kind == 4:
            return f"{column} BETWEEN {self.constant()} AND {self.constant()}"
        if kind == 5:
            listed = ", ".join(self.constant() for _ in range(3))
            return f"{column} {self.pick('IN', 'IN', 'NOT IN')} ({listed})"
        if kind == 6:
            return f"{self.pick(*names)}.s {self.pick(*COMPARISONS)} {self.pick('v_text', "'a'")}"
        if kind == 7:
            return f"{column} IS {self.pick('NULL', 'NOT NULL')}"
        if kind == 8:
            return f"({column} = {self.constant()} OR {self.column(names)} = {self.constant()})"
        if kind == 9:
            return f"{self.column(names, INTEGERS)} = ANY (ARRAY[1, v_small, v_null, 3])"
        source, inner, where = self.body(names, depth - 1)
        if kind < 12:
            return f"{self.pick('', 'NOT')} EXISTS (SELECT 1 FROM {source} {where})"
        test = self.pick("IN", "IN", "NOT IN", "> ANY", "<= ALL")
        return f"{column} {test} (SELECT {self.column(inner)} FROM {source} {where})"

    def relation(self, depth):
        """Gives its text and its name."""
        self.count += 1
        name = f"t{self.count}"
        if depth == 0 or self.often(0.7):
            return f"{self.pick(*self.tables)} {name}", name
        return f"({self.full_rows(depth - 1)}) {name} (id, k, n, d, s)", name

    def full_rows(self, depth, outer=()):
        source, names, where = self.body(outer, depth)
        kind = self.chance.randrange(6)
        if kind == 0:
            key, text = self.column(names, INTEGERS), self.column(names, ["s"])
            totals = f"count(*), max({self.column(names, INTEGERS)}), min({self.column(names)})"
            return f"SELECT {key}, {totals}, max({text}) FROM {source} {where} GROUP BY 1"
        items = [self.column(names, INTEGERS), f"{self.column(names, INTEGERS)} + 1",
                 self.pick("2", "v_small", self.column(names, INTEGERS)),
                 self.number(names, depth), self.column(names, ["s"])]  # fmt: skip
        query = f"SELECT {self.pick('', '', 'DISTINCT')} {', '.join(items)} FROM {source} {where}"
        if kind == 1:
            return f"{query} {self.order(5)} LIMIT {self.pick(3, 'v_big')}"
        if kind == 2 and not outer:
            how = self.pick("UNION", "EXCEPT", "INTERSECT") + self.pick("", " ALL")
            return f"{query} {how} SELECT id, k, 2, d, s FROM {self.pick(*self.tables)}"
        return query

    def body(self, outer, depth):
        """Gives FROM's list, the names in it, and a WHERE that may refer to `outer`."""
        source, name = self.relation(depth)
        names = [name]
        for _ in range(self.pick(0, 0, 0, 1, 1, 2) if depth > 0 else self.pick(0, 0, 0, 1)):
            kind = self.pick("", "", "", "LEFT", "LEFT", "RIGHT", "FULL")
            if depth > 0 and not outer and kind in ("", "LEFT") and self.often(0.15):
                self.count += 1
                name = f"t{self.count}"
                rows = self.full_rows(0, names)
                source += f" {kind} JOIN LATERAL ({rows}) {name} (id, k, n, d, s) ON true"
            else:
                text, name = self.relation(depth)
                on = f"{self.column(names)} = {self.column([name])}"
                if self.often(0.3):
                    on += f" AND {self.column([*names, name])} < {self.constant()}"
                source += f" {kind} JOIN {text} ON {on}"
            names.append(name)
        tests = [self.condition(names, depth) for _ in range(self.pick(0, 1, 1, 2))]
        if outer and self.often(0.8):
            tests.append(f"{self.column(names)} {self.pick(*COMPARISONS)} {self.column(outer)}")
        return source, names, f"WHERE {' AND '.join(tests)}" if tests else ""

    def order(self, width):
        """Sorts by every column, so that only equal rows tie."""
        return "ORDER BY " + ", ".join(
            f"{place + 1} {self.pick('ASC', 'DESC')} NULLS {self.pick('FIRST', 'LAST')}"
            for place in range(width)
        )

    def query(self):
        """Gives a query of two numbers, in a fixed order."""
        opening = ""
        if self.often(0.15):
            opening = f"WITH w (id, k, n, d, s) AS ({self.full_rows(1)}) "
            self.tables = [*self.tables, "w", "w"]
        source, names, where = self.body((), self.pick(0, 1, 1, 2))
        kind = self.chance.randrange(5)
        if kind == 0:
            items = f"{self.aggregate(names)}, {self.aggregate(names)}"
        elif kind == 1:
            items = f"{self.column(names)}, {self.aggregate(names)}"
            where += " GROUP BY 1" + self.pick("", " HAVING count(*) > 1")
        elif kind == 2:
            test = self.condition(names, 1)
            items = f"{self.column(names)}, CASE ({test}) WHEN true THEN 1 WHEN false THEN 0 END"
        else:
            items = f"{self.pick('', '', 'DISTINCT')} {self.column(names)}, {self.number(names, 1)}"
        limit = self.pick("", "", "LIMIT 4", "LIMIT v_small OFFSET 2")
        return f"{opening}SELECT {items} FROM {source} {where} {self.order(2)} {limit}"
