"""Which JSON schemas may follow which. The jsonschema package judges what is let through."""

import random

import pytest
from jsonschema import Draft202012Validator
from schemas import objections, register, unique_name

INTEGER, NUMBER, STRING, NULL = ({"type": t} for t in ("integer", "number", "string", "null"))


def opened(**properties):
    return {"type": "object", "properties": properties}


def closed(**properties):
    return {**opened(**properties), "additionalProperties": False}


def partial(rest, **properties):
    return {**opened(**properties), "additionalProperties": rest}


def array(**keywords):
    return {"type": "array", **keywords}


def tree(leaf):
    return closed(children=array(items={"$ref": "#"}), leaf=leaf)


def reasons(server, earlier, later):
    subject = unique_name("evolving")
    register(server, subject, earlier, "JSON")
    return " ".join(objections(server, subject, later, "JSON"))


# The second reads all that the first writes. The first cannot read the second, for this reason.
WIDENINGS = [
    (closed(a=INTEGER), closed(a=INTEGER, b=STRING), 'field "b" may be written'),
    (opened(a=INTEGER, b=STRING), opened(a=INTEGER), 'field "b" is new to the reader'),
    (closed(a=INTEGER), opened(a=INTEGER), "additional properties"),
    (partial(STRING), opened(), 'field "*" must be a string'),
    (partial(INTEGER), partial(INTEGER, a=NUMBER), 'field "a" must be an integer'),
    (partial(NUMBER, a=INTEGER), partial(NUMBER), 'field "a" must be an integer'),
    (
        {**closed(x1=INTEGER), "patternProperties": {"^x": NUMBER}},
        {**closed(), "patternProperties": {"^x": NUMBER}},
        'field "x1"',
    ),
    (
        {**opened(a=INTEGER), "unevaluatedProperties": False},
        closed(a=INTEGER, b=STRING),
        'field "b"',
    ),
    ({**closed(a=INTEGER), "required": ["a"]}, closed(a=INTEGER), 'field "a" is required'),
    (
        {**opened(), "dependencies": {"a": ["b", "c"]}},
        {**opened(), "dependencies": {"a": ["b"]}},
        'field "a" has dependencies',
    ),
    (
        closed(a=closed(b=array(items=INTEGER))),
        closed(a=closed(b=array(items=NUMBER))),
        'field "a.b[]"',
    ),
    (tree(INTEGER), tree(NUMBER), 'field "leaf"'),
    (STRING, {"type": ["string", "null"]}, "allows null"),
    (STRING, {"oneOf": [NULL, STRING]}, "allows null"),
    ({"oneOf": [NULL, STRING]}, {"anyOf": [STRING, INTEGER, NULL]}, "fits no branch"),
    ({"oneOf": [NULL, closed(a=INTEGER)]}, {"oneOf": [closed(a=NUMBER), NULL]}, 'field "a"'),
    ({"oneOf": [INTEGER, NUMBER]}, {"anyOf": [INTEGER, NUMBER]}, "several branches"),
    ({"allOf": [opened(a=INTEGER), opened(b=STRING)]}, {"allOf": [opened(b=STRING)]}, 'field "a"'),
    ({"not": NUMBER}, {"not": INTEGER}, "`not`"),
    ({"enum": ["a"]}, {"enum": ["b", "a"]}, 'may be "b"'),
    ({**STRING, "const": "a"}, STRING, "const"),
    (
        {**INTEGER, "maximum": 2**63 - 2},
        {**INTEGER, "maximum": 2**63 - 1},
        "maximum 9223372036854775806",
    ),
    ({**NUMBER, "exclusiveMinimum": 0}, {**NUMBER, "minimum": 0}, "exclusiveMinimum 0"),
    (
        {**NUMBER, "minimum": 0, "exclusiveMinimum": True},
        {**NUMBER, "minimum": 0},
        "exclusiveMinimum 0",
    ),
    ({**NUMBER, "multipleOf": 0.3}, {**NUMBER, "multipleOf": 0.1}, "multipleOf 0.3"),
    ({**STRING, "maxLength": 3}, {**STRING, "maxLength": 4}, "maxLength 3"),
    ({**STRING, "minLength": 1}, STRING, "minLength 1"),
    ({**STRING, "pattern": "^a"}, STRING, "pattern"),
    (array(uniqueItems=True), array(), "uniqueItems"),
    (array(maxItems=1), array(maxItems=2), "maxItems 1"),
    (
        array(items=[STRING], additionalItems=False),
        array(prefixItems=[STRING, INTEGER], items=False),
        'field "[1]"',
    ),
    (array(items=[STRING, INTEGER]), array(items=[STRING]), 'field "[1]"'),
    (False, STRING, "absent"),
    (STRING, {}, "must be a string"),
]


@pytest.mark.parametrize(("narrow", "wide", "reason"), WIDENINGS)
def test_a_schema_may_widen_and_not_narrow(shared_weir, narrow, wide, reason):
    assert reasons(shared_weir, narrow, wide) == ""
    assert reason in reasons(shared_weir, wide, narrow)


def test_a_required_property_may_be_added_with_a_default(shared_weir):
    later = {**closed(a={**INTEGER, "default": 0}), "required": ["a"], "title": "Later"}
    assert reasons(shared_weir, closed(), later) == ""


def test_what_a_cycle_hides_is_still_found(shared_weir):
    def linked(leaf):
        first, second = {"$ref": "#/$defs/first"}, {"$ref": "#/$defs/second"}
        definitions = {"first": closed(a=second, z=leaf), "second": closed(back=first)}
        return {**closed(a={"anyOf": [first, opened()]}, b=second), "$defs": definitions}

    assert 'field "b.back.z"' in reasons(shared_weir, linked(NUMBER), linked(INTEGER))


def test_schemas_with_exponentially_many_paths_are_compared(shared_weir):
    def ladder(leaf):
        def rung(step):
            below = {"$ref": f"#/$defs/{step + 1}"}
            return {"anyOf": [closed(a=below), closed(a=below, b=below)]}

        return {"$ref": "#/$defs/0", "$defs": {**{str(n): rung(n) for n in range(60)}, "60": leaf}}

    assert reasons(shared_weir, ladder(INTEGER), ladder(NUMBER)) == ""
    assert "fits no branch" in reasons(shared_weir, ladder(NUMBER), ladder(INTEGER))


def test_a_comparison_that_would_take_too_long_is_refused(shared_weir):
    def constants(numbers):
        return {"anyOf": [{"const": number} for number in numbers]}

    earlier, later = constants(range(20_000)), constants(reversed(range(20_001)))
    assert "too complex" in reasons(shared_weir, earlier, later)


def random_schema(draw, depth):
    def inner():
        return random_schema(draw, depth - 1)

    if depth == 0 or draw(4) == 0:
        numbers = {"type": ["integer", "number"][draw(2)], ["minimum", "maximum"][draw(2)]: draw(3)}
        return [numbers, {**STRING, "maxLength": draw(3)}, {"enum": [0, "a", None][draw(3) :]}, {}][
            draw(4)
        ]
    if (kind := draw(5)) < 2:
        return {["anyOf", "allOf"][kind]: [inner(), inner()]}
    if kind == 2:
        return array(items=inner(), minItems=draw(2))
    both = {"a": inner(), "b": inner()}
    properties = {key: schema for key, schema in both.items() if draw(3)}
    return {**partial([True, False, inner()][draw(3)], **properties), "required": ["a"][: draw(2)]}


def test_no_value_tells_apart_random_schemas_that_are_called_compatible(shared_weir):
    scalars = [None, True, -1, 0, 0.5, 1, 1.5, 2, 3, "", "a", "ab", "abc"]
    flat = [*scalars, [], {}, *([v] for v in scalars), *({k: v} for k in "abc" for v in scalars)]
    values = [*flat, *([v] for v in flat[13:]), *({"a": v} for v in flat[13:])]
    values += [{"a": a, "b": b} for a in scalars[::2] for b in scalars[::2]]
    verdicts = []
    for seed in range(120):

        def variant(noise, seed=seed):
            main = random.Random(seed)

            def draw(count):
                usual = int(main.random() * count)
                return noise.randrange(count) if noise.random() < 0.1 else usual

            return random_schema(draw, 2)

        earlier, later = variant(random.Random(-seed - 1)), variant(random.Random(seed + 1000))
        assert reasons(shared_weir, earlier, {**earlier, "title": "The same"}) == "", earlier
        if earlier == later:
            continue
        verdicts.append(reasons(shared_weir, earlier, later) == "")
        if verdicts[-1]:
            written = filter(Draft202012Validator(earlier).is_valid, values)
            assert all(map(Draft202012Validator(later).is_valid, written)), (earlier, later)
    assert min(verdicts.count(True), verdicts.count(False)) > 10
