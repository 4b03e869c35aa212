"""Reduces responses to what Weir and Apache Kafka must agree on."""


def reducer(varying=(), adjust=lambda struct: struct, is_unordered=lambda name: False):
    """A failure is reduced to its code. Any other struct goes through `adjust`, and loses the
    fields in `varying`. A list is sorted if `is_unordered` holds for the name of its field."""

    def reduce(value, name=None):
        if isinstance(value, list):
            elements = [reduce(element) for element in value]
            return sorted(elements, key=repr) if is_unordered(name) else elements
        if not isinstance(value, dict):
            return value
        if value.get("error_code"):
            return {"error_code": value["error_code"]}
        fields = adjust(value).items()
        return {key: reduce(field, key) for key, field in fields if key not in varying}

    return reduce
