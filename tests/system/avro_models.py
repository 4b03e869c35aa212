"""Random Avro schemas, their evolutions and their values, and how SQL should show them."""

import copy
import datetime as dt
import decimal
import io
import itertools
import json
import re
import struct
import uuid

import fastavro

PRIMITIVES = ["boolean", "int", "long", "float", "double", "bytes", "string"]
PROMOTIONS = {
    "int": ["long", "float", "double"],
    "long": ["float", "double"],
    "float": ["double"],
    "string": ["bytes"],
}
LOGICAL = {
    "date": "int",
    "time-millis": "int",
    "time-micros": "long",
    "timestamp-millis": "long",
    "timestamp-micros": "long",
    "local-timestamp-millis": "long",
    "local-timestamp-micros": "long",
    "uuid": "string",
}
DEFAULTS = {"boolean": True, "int": -7, "long": 1 << 40, "double": 2.5, "string": 'dé"fault'}


def encode(schema, value):
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, value)
    return payload.getvalue()


def decode(schema, payload, reader=None):
    source = io.BytesIO(payload)
    value = fastavro.schemaless_reader(source, schema, reader)
    assert not source.read()
    return value


def record(name="Row", /, **fields):
    """A field is given by its type, or by its type and a dict of its other members."""
    pairs = {key: it if isinstance(it, tuple) else (it, {}) for key, it in fields.items()}
    members = [{"name": key, "type": kind, **more} for key, (kind, more) in pairs.items()]
    return {"type": "record", "name": name, "fields": members}


def logical(name, kind=None, /, **more):
    return {"type": kind or LOGICAL[name], "logicalType": name, **more}


def kind_of(schema):
    if isinstance(schema, list):
        return "union"
    return schema if isinstance(schema, str) else schema["type"]


def meaning_of(schema):
    """Its logical type, or else its kind."""
    return isinstance(schema, dict) and schema.get("logicalType") or kind_of(schema)


def branch_name(schema):
    return isinstance(schema, dict) and schema.get("name") or kind_of(schema)


def branches(union):
    return [branch for branch in union if branch != "null"]


class Generator:
    def __init__(self, random):
        self.random = random
        self.numbers = itertools.count()

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def record(self, depth=3):
        count = self.random.randint(1, 2 + 2 * depth)
        return record(
            self.name("R"), **{self.name("f"): self.schema(depth - 1) for _ in range(count)}
        )

    def schema(self, depth):
        pick = self.random.choice
        match pick(["plain", "plain", "logical", "named"] + ["nested", "union"] * depth):
            case "plain":
                return pick(PRIMITIVES)
            case "logical":
                precision = pick([1, 4, 9, 18, 19, 38, 60])
                digits = {"precision": precision, "scale": self.random.randint(0, precision)}
                fixed = {"name": self.name("D"), "size": precision // 2 + 1}
                decimals = [
                    logical("decimal", "bytes", **digits),
                    logical("decimal", "fixed", **digits, **fixed),
                ]
                return pick([*map(logical, LOGICAL), *decimals, *decimals])
            case "named":
                symbols = [self.name(pick(["S", "A_RATHER_LONG_SYMBOL"])) for _ in range(4)]
                enum = {"type": "enum", "name": self.name("E"), "symbols": symbols}
                return pick(
                    [enum, {"type": "fixed", "name": self.name("X"), "size": pick([1, 20])}]
                )
            case "nested":
                part = self.schema(depth - 1)
                collections = [{"type": "array", "items": part}, {"type": "map", "values": part}]
                return pick([self.record(depth - 1), *collections])
        return self.union([self.schema(depth - 1) for _ in range(pick([1, 1, 2, 3]))] + ["null"])

    def union(self, candidates):
        # fastavro takes the first branch that a value can be promoted to, and Java the one of the
        # value's own kind. They agree if no branch can be promoted to another.
        families = dict.fromkeys(["int", "long", "float"], "double") | {"bytes": "string"}
        flat = [it for each in candidates for it in (each if isinstance(each, list) else [each])]
        chosen = list({families.get(branch_name(it), branch_name(it)): it for it in flat}.values())
        self.random.shuffle(chosen)
        return chosen

    def integer(self, bits):
        width = self.random.choice([bits, self.random.randint(1, bits)])
        low, high = -(1 << (width - 1)), (1 << (width - 1)) - 1
        return self.random.choice([low, high, self.random.randint(low, high)])

    def text(self):
        letters = self.random.choice(["abc", "a \"\\'\n", "aé€😀"])
        return "".join(self.random.choices(letters, k=self.random.choice([0, 3, 12, 13, 17, 70])))

    def value(self, schema):
        random = self.random
        size = random.choice([0, 1, 2, 5])
        match meaning_of(schema):
            case "null":
                return None
            case "boolean":
                return random.random() < 0.5
            case "int" | "long" as kind:
                return self.integer(32 if kind == "int" else 64)
            case "float" | "double":
                return random.choice([float("inf"), random.gauss(0, 1), random.gauss(0, 1e30)])
            case "string":
                return self.text()
            case "bytes":
                return random.randbytes(4 * size)
            case "fixed":
                return random.randbytes(schema["size"])
            case "enum":
                return random.choice(schema["symbols"])
            case "uuid":
                return uuid.UUID(bytes=random.randbytes(16))
            case "decimal":
                most = 10 ** schema["precision"] - 1
                unscaled = random.choice([most, -most, 0, random.randint(-most, most)])
                return decimal.Decimal(f"{unscaled}e-{schema['scale']}")
            case "array":
                return [self.value(schema["items"]) for _ in range(size)]
            case "map":
                return {self.text(): self.value(schema["values"]) for _ in range(size)}
            case "record":
                return {field["name"]: self.value(field["type"]) for field in schema["fields"]}
            case "union":
                branch = random.choice(schema)
                return branch_name(branch), self.value(branch)
            case "date":
                return random.randint(-700_000, 2_900_000)
            case "time-millis" | "time-micros" as unit:
                return random.randrange(86_400_000 * (1000 if "micros" in unit else 1))
            case unit:
                return random.randint(-(10**13), 10**14) * (997 if "micros" in unit else 1)

    def evolve(self, schema, risk=0.0):
        """A schema that can read `schema`, unless a change with the chance `risk` breaks it."""
        random = self.random
        kind = kind_of(schema)
        if random.random() < risk:
            return self.schema(1)
        schema = copy.copy(schema)
        if kind == "union":
            parts = [it if it == "null" else self.evolve(it, risk) for it in schema]
            if len(parts) > 2 and random.random() < 4 * risk:
                parts.pop()
            return self.union([*parts, *random.choice([[], ["boolean"], [self.record(1)]])])
        if kind == "record":
            schema["fields"] = self.evolve_fields(schema["fields"], risk)
        elif kind in ("array", "map"):
            part = "items" if kind == "array" else "values"
            schema[part] = self.evolve(schema[part], risk)
        elif kind == "enum":
            symbols = random.sample([*schema["symbols"], self.name("S")], len(schema["symbols"]))
            schema["symbols"] = symbols
            if random.random() >= 4 * risk:
                schema["default"] = symbols[0]
        elif isinstance(schema, str) and random.random() < 0.4:
            schema = random.choice(PROMOTIONS.get(kind, [kind]))
        if kind in ("record", "enum", "fixed") and random.random() < 0.2:
            if random.random() >= 4 * risk:
                schema["aliases"] = [schema["name"], *schema.get("aliases", [])]
            schema["name"] = self.name("N")
        return schema

    def evolve_fields(self, fields, risk):
        random = self.random
        evolved = []
        for field in fields:
            kind = field["type"] if "default" in field else self.evolve(field["type"], risk)
            field = {**field, "type": kind}
            chance = random.random()
            if chance < 0.15:
                field |= {
                    "name": self.name("f"),
                    "aliases": [field["name"], *field.get("aliases", [])],
                }
            elif chance < 0.3 and "default" not in field:
                field["type"] = self.union([kind, "null"])
            if chance < 0.85:
                evolved.append(field)
        while not evolved or random.random() < 0.4:
            kind, default = self.with_default()
            given = {} if random.random() < 4 * risk else {"default": default}
            evolved.append({"name": self.name("f"), "type": kind, **given})
        random.shuffle(evolved)
        return evolved

    def with_default(self):
        kind, value = self.random.choice(list(DEFAULTS.items()))
        return self.random.choice(
            [
                (kind, value),
                ([kind, "null"], value),
                (["null", self.record(1)], None),
                ({"type": "array", "items": kind}, [value, value]),
                ({"type": "map", "values": kind}, {"k": value}),
                (record(self.name("R"), inner=kind), {"inner": value}),
            ]
        )


def as_text_type(schema):
    """The SQL type that has the shape of the schema's column, and text for every scalar."""
    match kind_of(schema):
        case "union" if len(branches(schema)) == 1:
            return as_text_type(branches(schema)[0])
        case "union":
            fields = [(branch_name(branch), branch) for branch in branches(schema)]
        case "record":
            fields = [(field["name"], field["type"]) for field in schema["fields"]]
        case "array":
            return as_text_type(schema["items"]) + "[]"
        case "map":
            return f"MAP(VARCHAR, {as_text_type(schema['values'])})"
        case _:
            return "VARCHAR"
    return "STRUCT({})".format(", ".join(f'"{key}" {as_text_type(it)}' for key, it in fields))


def select_as_text(stream, schema):
    """A query for each record's `_error`, and its fields as one JSON text for `from_text`."""
    fields = ", ".join(f"'{field['name']}': {field['name']}" for field in schema["fields"])
    row = f"to_json(CAST({{{fields}}} AS {as_text_type(schema)}))::VARCHAR"
    return f"SELECT _error, {row} FROM {stream} ORDER BY _offset"


def from_text(schema, shown):
    """The value that fastavro would give for what SQL has shown."""
    if shown is None:
        return None
    match meaning_of(schema):
        case "union" if len(branches(schema)) == 1:
            return from_text(branches(schema)[0], shown)
        case "union":
            (branch,) = [it for it in branches(schema) if shown[branch_name(it)] is not None]
            return from_text(branch, shown[branch_name(branch)])
        case "record":
            return {it["name"]: from_text(it["type"], shown[it["name"]]) for it in schema["fields"]}
        case "array":
            return [from_text(schema["items"], item) for item in shown]
        case "map":
            return {key: from_text(schema["values"], item) for key, item in shown.items()}
        case "bytes" | "fixed":
            return unescape(shown)
        case "boolean":
            return json.loads(shown)
        case "float":
            return to_single(float(shown))
        case kind if "timestamp" in kind:
            return dt.datetime.fromisoformat(shown)
        case "time-millis" | "time-micros":
            return dt.time.fromisoformat(shown)
        case kind:
            parsers = {"int": int, "long": int, "double": float, "decimal": decimal.Decimal}
            return (parsers | {"date": dt.date.fromisoformat, "uuid": uuid.UUID}).get(kind, str)(
                shown
            )


def unescape(shown):
    return re.sub(r"\\x(..)", lambda found: chr(int(found[1], 16)), shown).encode("latin-1")


def to_single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def settle(schema, value):
    """Finishes the promotions of numbers, where fastavro keeps more digits than the type has."""
    match kind_of(schema), value:
        case "union", int() | float() if not isinstance(value, bool):
            return settle(
                next(it for it in schema if it in ("int", "long", "float", "double")), value
            )
        case "union", dict() | list():
            for branch in schema:
                keys = kind_of(branch) == "record" and {it["name"] for it in branch["fields"]}
                if isinstance(value, dict) and keys == value.keys():
                    return settle(branch, value)
            kind = "map" if isinstance(value, dict) else "array"
            return settle(next(it for it in schema if kind_of(it) == kind), value)
        case "record", _:
            return {it["name"]: settle(it["type"], value[it["name"]]) for it in schema["fields"]}
        case "array", _:
            return [settle(schema["items"], item) for item in value]
        case "map", _:
            return {key: settle(schema["values"], item) for key, item in value.items()}
        case "float", _:
            return to_single(value)
        case "double", _:
            return float(value)
    return value
