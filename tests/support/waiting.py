import asyncio
import inspect


async def eventually(probe, expected=..., *, timeout=30):
    """Wait until `probe()` equals `expected`, or is true if that is not given. Returns it."""
    loop = asyncio.get_running_loop()
    began = loop.time()
    while True:
        asked = loop.time()
        value = probe()
        if inspect.isawaitable(value):
            value = await value
        if bool(value) if expected is ... else value == expected:
            return value
        wanted = "something true" if expected is ... else repr(expected)
        assert loop.time() < began + timeout, (
            f"after {timeout} s, wanted {wanted} but got {value!r}"
        )
        # A probe takes the CPU from the very work that it is waiting for.
        cost, waited = loop.time() - asked, asked - began
        await asyncio.sleep(max(0.03, min(waited / 8, 0.5), min(2 * cost, 2)))
