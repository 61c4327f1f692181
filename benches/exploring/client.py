"""Reads from a running hitmeter."""

import json
import os
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

LONGEST_READ_SECONDS = 600


class Hitmeter:
    def __init__(self, url: str) -> None:
        self.address = urlsplit(url).netloc
        self.headers = {"Authorization": f"Bearer {os.environ['HITMETER_ADMIN_KEY']}"}

    def ask(self, route: str) -> Any:
        # The server closes a connection that idles while another engine is being timed.
        connection = HTTPConnection(self.address, timeout=LONGEST_READ_SECONDS)
        connection.request("GET", route, headers=self.headers)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        if response.status != HTTPStatus.OK:
            raise SystemExit(f"{route}: {response.status} {body.decode()}")
        return json.loads(body)
