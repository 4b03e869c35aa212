"""Python's protobuf as the reference: compiled schemas, random ones, and what SQL should show."""

import dataclasses
import datetime
import itertools
import json
import struct
import sysconfig
import tempfile
from pathlib import Path

import grpc_tools
from confluent_kafka.schema_registry.common.protobuf import _init_pool
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Kind
from grpc_tools import protoc
from schemas import frame, produce, query, register

FIRST_MESSAGE = b"\0"
INTEGERS = {
    **dict.fromkeys((Kind.TYPE_INT32, Kind.TYPE_SINT32, Kind.TYPE_SFIXED32), (-(2**31), 2**31)),
    **dict.fromkeys((Kind.TYPE_INT64, Kind.TYPE_SINT64, Kind.TYPE_SFIXED64), (-(2**63), 2**63)),
    **dict.fromkeys((Kind.TYPE_UINT32, Kind.TYPE_FIXED32), (0, 2**32)),
    **dict.fromkeys((Kind.TYPE_UINT64, Kind.TYPE_FIXED64), (0, 2**64)),
}
KEYS = [
    *("int32", "sint32", "sfixed32", "uint32", "fixed32", "bool"),
    *("int64", "sint64", "sfixed64", "uint64", "fixed64", "string"),
]
SCALARS = [*KEYS, "float", "double", "bytes", "string", "Color"]
WELL_KNOWN = {
    "google.protobuf.Timestamp": "google/protobuf/timestamp.proto",
    "google.protobuf.Int64Value": "google/protobuf/wrappers.proto",
    "google.protobuf.StringValue": "google/protobuf/wrappers.proto",
    "google.protobuf.BoolValue": "google/protobuf/wrappers.proto",
    "google.protobuf.Struct": "google/protobuf/struct.proto",
    "google.type.Date": "google/type/date.proto",
    "google.type.TimeOfDay": "google/type/timeofday.proto",
}
DEFAULTS = {"int32": "-5", "uint64": "7", "string": '"é"', "bool": "true", "Color": "BLUE"}
WIDER = {"int32": "int64", "uint32": "uint64", "sint32": "sint64", "string": "bytes"}
DYNAMIC = [None, True, 1.5, -2.0, 'a"\n', [], [1.0, [None]], {"k": {}}]
SYNTAXES = {
    "proto2": 'syntax = "proto2";',
    "proto3": 'syntax = "proto3";',
    "2023": 'edition = "2023";',
}


def compile_proto(text, imports=None):
    """The classes of a file's messages by their full names. `imports` has texts by their paths."""
    files = {**(imports or {}), "main.proto": text}
    with tempfile.TemporaryDirectory() as folder:
        for path, source in files.items():
            Path(folder, path).write_text(source)
        roots = (folder, Path(grpc_tools.__file__).parent / "_proto", sysconfig.get_path("purelib"))
        flags = [f"-I{root}" for root in roots] + [f"--descriptor_set_out={folder}/out"]
        assert protoc.main(["protoc", *flags, *files]) == 0, text
        compiled = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
    return classes_of(*compiled.file)


def classes_of(*files):
    pool = descriptor_pool.DescriptorPool()
    _init_pool(pool)
    for file in files:
        pool.Add(file)
    return message_factory.GetMessageClassesForFiles([files[-1].name], pool)


def register_proto(server, stream, text):
    return register(server, f"{stream}-value", text, "PROTOBUF")


def send(server, stream, schema_id, payloads):
    produce(server, stream, [frame(schema_id, FIRST_MESSAGE + payload) for payload in payloads])


def rows_as_json(server, stream):
    """The stream's rows, none of which may have a fault."""
    rows = query(
        server,
        f"SELECT to_json(struct_pack(*COLUMNS(* EXCLUDE (_error, _offset))))::TEXT, _error "
        f"FROM (SELECT *, _error, _offset FROM {stream}) ORDER BY _offset",
    )
    assert [error for _, error in rows if error] == []
    return [json.loads(row) for row, _ in rows]


@dataclasses.dataclass
class RandomField:
    name: str
    number: int
    type: str
    # One of implicit, optional, required, default, repeated, unpacked, map and oneof.
    shape: str
    key: str


class RandomSchema:
    """Three messages that refer to each other. Only the first has required fields."""

    def __init__(self, chance, syntax):
        self.chance = chance
        self.syntax = syntax
        self.numbers = itertools.count(1)
        self.messages = {
            f"M{place}": [self.field(place == 0) for _ in range(12 if place == 0 else 4)]
            for place in range(3)
        }

    def field(self, may_require):
        pick = self.chance.choice
        kind = pick(pick([SCALARS, SCALARS, list(WELL_KNOWN), ["M0", "M1", "M1", "M2", "M2"]]))
        shapes = ["optional", "repeated", "map", "oneof"]
        if kind in SCALARS and self.syntax != "proto2":
            shapes += ["implicit"] * 3
        if kind in SCALARS and kind not in ("string", "bytes"):
            shapes += ["unpacked"]
        if self.syntax != "proto3":
            shapes += ["default"] * 3 * (kind in DEFAULTS)
            shapes += ["required"] * (may_require and kind in SCALARS)
        serial = next(self.numbers)
        number = serial + pick([0, 0, 0, 100, 3000, 500_000_000])
        return RandomField(f"f{serial}", number, kind, pick(shapes), pick(KEYS))

    def evolve(self):
        """Makes changes that the registry accepts."""
        for fields in self.messages.values():
            for field in list(fields[1:]):
                change = self.chance.randrange(5)
                if change == 0 and field.shape not in ("required", "oneof"):
                    fields.remove(field)
                elif change == 1:
                    field.name += "x"
                elif change == 2 and field.shape != "default":
                    field.type = WIDER.get(field.type, field.type)
            fields += [self.field(False) for _ in range(2)]
            self.chance.shuffle(fields)

    def spell(self, field):
        is_edition = self.syntax == "2023"
        label = "" if is_edition or field.shape in ("implicit", "oneof") else "optional"
        kind, options = field.type, ""
        match field.shape:
            case "implicit" if is_edition:
                options = "features.field_presence = IMPLICIT"
            case "required" if is_edition:
                options = "features.field_presence = LEGACY_REQUIRED"
            case "required" | "repeated":
                label = field.shape
            case "default":
                options = f"default = {DEFAULTS[kind]}"
            case "unpacked":
                label = "repeated"
                options = "features.repeated_field_encoding = EXPANDED" * is_edition
                options = options or f"packed = {str(self.syntax == 'proto2').lower()}"
            case "map":
                label, kind = "", f"map<{field.key}, {kind}>"
        if is_edition and kind == "M2":
            options = "features.message_encoding = DELIMITED"
        return f"{label} {kind} {field.name} = {field.number} {options and f'[{options}]'};"

    def text(self):
        used = {field.type for fields in self.messages.values() for field in fields}
        paths = sorted({path for name, path in WELL_KNOWN.items() if name in used})
        lines = [SYNTAXES[self.syntax], *(f'import "{path}";' for path in paths)]
        for name, fields in self.messages.items():
            plain = "\n".join(self.spell(field) for field in fields if field.shape != "oneof")
            members = "\n".join(self.spell(field) for field in fields if field.shape == "oneof")
            lines.append(f"message {name} {{ {plain} {members and f'oneof one {{ {members} }}'} }}")
        return "\n".join([*lines, "enum Color { RED = 0; BLUE = 2; BLACK = -1; }"])


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def random_scalar(chance, field):
    if field.type in INTEGERS:
        least, bound = INTEGERS[field.type]
        any_size = chance.randrange(least, bound) >> chance.randrange(64)
        return chance.choice([0, least, bound - 1, any_size, any_size, any_size])
    text = "".join(
        chance.choices("ab 1é漢😀"[: chance.choice([4, 7])], k=chance.choice([0, 3, 13, 140]))
    )
    return chance.choice(
        {
            Kind.TYPE_BOOL: [False, True],
            Kind.TYPE_STRING: [text],
            Kind.TYPE_BYTES: [chance.randbytes(chance.randrange(20))],
            Kind.TYPE_ENUM: [0, 2, -1]
            + [9] * (field.enum_type and not field.enum_type.is_closed or 0),
        }.get(field.type, [0.0, float("-inf"), chance.uniform(-1e9, 1e9)])
    )


def fill(chance, message, depth=3):
    """Sets some of a message's fields at random, and returns it."""
    message.SetInParent()
    match message.DESCRIPTOR.name:
        case "Timestamp":
            message.FromNanoseconds(chance.randrange(-(10**19), 10**20))
        case "Date":
            message.year, message.month, message.day = (
                chance.randint(1, n) for n in (9999, 12, 28)
            )
        case "TimeOfDay":
            message.hours, message.seconds = chance.randrange(24), chance.randrange(60)
            message.nanos = chance.randrange(10**6) * 1000
        case "Struct":
            message.update({f"k{n}": chance.choice(DYNAMIC) for n in range(chance.randrange(3))})
        case _:
            for field in message.DESCRIPTOR.fields:
                is_possible = depth > 0 or field.message_type is None
                if field.is_required or (is_possible and chance.random() < 0.6):
                    fill_field(chance, message, field, depth - 1)
    return message


def fill_field(chance, message, field, depth):
    current = getattr(message, field.name)
    for _ in range(chance.randrange(4) if field.is_repeated else 1):
        if is_map(field):
            key, value = field.message_type.fields
            if value.message_type:
                fill(chance, current[random_scalar(chance, key)], depth)
            else:
                current[random_scalar(chance, key)] = random_scalar(chance, value)
        elif field.message_type:
            fill(chance, current.add() if field.is_repeated else current, depth)
        elif field.is_repeated:
            current.append(random_scalar(chance, field))
        else:
            setattr(message, field.name, random_scalar(chance, field))


def check_row(row, message, path=()):
    """Asserts that a row, as JSON, shows the message. `path` has the messages around it."""
    path = (*path, message.DESCRIPTOR)
    assert list(row) == [field.name for field in message.DESCRIPTOR.fields]
    for field in message.DESCRIPTOR.fields:
        cell, value = row[field.name], getattr(message, field.name)
        if is_map(field):
            keys = {key if isinstance(key, str) else json.dumps(key): key for key in value}
            assert cell.keys() == keys.keys(), field.name
            for text, key in keys.items():
                check_cell(cell[text], field.message_type.fields[1], value[key], path)
        elif field.is_repeated:
            for element, expected in zip(cell, value, strict=True):
                check_cell(element, field, expected, path)
        elif (
            field.has_presence and not field.has_default_value and not message.HasField(field.name)
        ):
            assert cell is None, field.name
        else:
            check_cell(cell, field, value, path)


def check_cell(cell, field, value, path):
    name = field.message_type.name if field.message_type else ""
    if field.message_type in path or name == "Struct":
        assert json_format.ParseDict(cell, type(value)()) == value, field.name
    elif name.startswith("M"):
        check_row(cell, value, path)
    elif name == "Timestamp":
        assert datetime.datetime.fromisoformat(cell) == value.ToDatetime(datetime.UTC)
    elif name == "Date":
        assert cell == datetime.date(value.year, value.month, value.day).isoformat()
    elif name == "TimeOfDay":
        expected = datetime.time(value.hours, value.minutes, value.seconds, value.nanos // 1000)
        assert datetime.time.fromisoformat(cell) == expected
    elif name:
        assert cell == value.value, field.name
    elif field.type == Kind.TYPE_ENUM:
        known = field.enum_type.values_by_number.get(value)
        assert cell == (known.name if known else str(value)), field.name
    elif field.type == Kind.TYPE_BYTES:
        assert cell.encode().decode("unicode_escape").encode("latin-1") == value, field.name
    elif field.type == Kind.TYPE_FLOAT:
        assert struct.pack("f", cell) == struct.pack("f", value), field.name
    else:
        assert cell == value, field.name
