"""This script draws the README's pictures.

`python -m hack.screenshot` draws the waker's page. Given the address that `make demo-web` has
printed, it draws the portal instead.
"""

import asyncio
import base64
import sys

from tests.support.browser import chromium
from tests.support.ondemand.offline import Offline, asleep, waking

SIZE = {"width": 520, "height": 640}


async def draw_waker(file: str) -> None:
    async with Offline.running() as waker, chromium() as browser:
        page, images = await browser.new_page(viewport=SIZE, timezone_id="Europe/Berlin"), []
        for status, scheme in (asleep(), "dark"), (waking(), "light"):
            await waker.set_status(status)
            await page.emulate_media(color_scheme=scheme)
            await page.goto(f"http://127.0.0.1:{waker.shop}/")
            images.append(base64.b64encode(await page.screenshot()).decode())
        both = await browser.new_page(viewport=SIZE | {"width": 2 * SIZE["width"]})
        tags = "".join(f'<img src="data:image/png;base64,{each}">' for each in images)
        await both.set_content(f'<body style="margin: 0; display: flex">{tags}')
        await both.screenshot(path=file)


async def draw_portal(url: str, file: str) -> None:
    path = "namespaces/checkout-staging"
    async with chromium() as browser:
        reply = await (await browser.new_page()).request.get(f"{url}/api/v1/{path}")
        zone = (await reply.json())["status"]["timezone"]
        page = await browser.new_page(viewport={"width": 1160, "height": 880}, timezone_id=zone)
        await page.goto(f"{url}/{path}")
        await page.get_by_text("Times are in UTC").wait_for(state="hidden")
        await page.screenshot(path=file)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(draw_portal(sys.argv[1].rstrip("/"), "docs/portal/portal.png"))
    else:
        asyncio.run(draw_waker("docs/schedules/waker.png"))
