"""The baseline for acknowledgements: verify and parse a delivery, and nothing else."""

import os

from aiohttp import web
from gidgethub import sansio


async def webhook(request):
    sansio.Event.from_http(request.headers, await request.read(), secret=os.environ["GITHUB_WEBHOOK_SECRET"])
    return web.Response(status=202)


if __name__ == "__main__":
    application = web.Application()
    application.router.add_post("/webhook", webhook)
    web.run_app(application, host="127.0.0.1", port=int(os.environ["PORT"]), access_log=None)
