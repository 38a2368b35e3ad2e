"""Many reviews at once, each on a connection of its own, as an API server sends them.

This imports only the standard library, so that it can run in any container.
"""

import asyncio
from collections import Counter


def burst(address, trust, body, count, *, connect_first=False):
    """How many got each status. With `connect_first`, none is sent until all have connected."""
    head = b"POST /mutate HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body)

    async def send(connected):
        try:
            reader, writer = await asyncio.open_connection(*address, ssl=trust)
        finally:
            if connect_first:
                await connected.wait()
        try:
            writer.write(head + body)
            return (await reader.readline())[9:12].decode() or "closed"
        finally:
            writer.transport.abort()

    async def send_all():
        connected = asyncio.Barrier(count)
        sends = (send(connected) for _ in range(count))
        return await asyncio.wait_for(asyncio.gather(*sends, return_exceptions=True), 60)

    return Counter(map(str, asyncio.run(send_all())))
