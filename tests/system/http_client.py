"""Plain HTTP against a server."""

import contextlib
import http.client
import json
from decimal import Decimal


@contextlib.contextmanager
def opened(server, method, path, body=None, headers=None):
    """Yields the response unread. A body that is a dict or a list is sent as JSON."""
    if isinstance(body, dict | list):
        body = json.dumps(body)
    if isinstance(body, str):
        body = body.encode()
    with contextlib.closing(http.client.HTTPConnection(server.http_address, timeout=60)) as link:
        link.request(method, path, body, headers or {})
        with link.getresponse() as response:
            yield response


def reject_constant(name):
    raise ValueError(f"{name} is not JSON")


def call(server, method, path, body=None, headers=None):
    """The status and the body, which must be strict JSON. Fractions are read exactly."""
    with opened(server, method, path, body, headers) as response:
        text = response.read().decode()
        return response.status, json.loads(
            text, parse_float=Decimal, parse_constant=reject_constant
        )


def ok(server, method, path, body=None, headers=None):
    status, answer = call(server, method, path, body, headers)
    assert status == 200, answer
    return answer


def sql(server, text, *parameters):
    """The rows of a statement."""
    return ok(server, "POST", "/v1/sql", {"sql": text, "parameters": parameters})["rows"]
