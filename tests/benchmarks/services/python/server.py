"""A service that builds records and encodes them as JSON. The README above describes its knobs."""

import asyncio
import itertools
import json
import os
from contextlib import closing, suppress

CACHE_VALUE_BYTES = 1024
RECORDS = int(os.environ["RECORDS"])
SLOW_EVERY = int(os.environ["SLOW_EVERY"])
SLOW_TIMES = int(os.environ["SLOW_TIMES"])
LEAK_BYTES = int(os.environ["LEAK_BYTES"])
CACHE_ENTRIES = int(os.environ["CACHE_ENTRIES"])
HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"

request_numbers = itertools.count(1)
leaked: list[bytes] = []
cache: dict[int, bytes] = {}


def render() -> bytes:
    records = [
        {
            "id": index,
            "name": f"item-{index}",
            "price": index % 100 + 0.25,
            "tags": [f"group-{index % 7}", f"shelf-{index % 13}"],
        }
        for index in range(RECORDS)
    ]
    return json.dumps(records, separators=(",", ":")).encode()


def keep(number: int) -> None:
    if LEAK_BYTES:
        leaked.append(b"x" * LEAK_BYTES)
    if CACHE_ENTRIES:
        cache[number] = b"x" * CACHE_VALUE_BYTES
        cache.pop(number - CACHE_ENTRIES, None)


def reply() -> bytes:
    number = next(request_numbers)
    body = render()
    if SLOW_EVERY and number % SLOW_EVERY == 0:
        for _ in range(1, SLOW_TIMES):
            body = render()
    keep(number)
    return HEADERS % len(body) + body


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            request = await reader.readuntil(b"\r\n\r\n")
            writer.write(reply())
            await writer.drain()
            if b"connection: close" in request.lower():
                return


async def main() -> None:
    server = await asyncio.start_server(serve, os.environ["HOST"], int(os.environ["PORT"]))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
