"""Sends a message to a chat service, which is known by the path of its webhook."""

import re
from collections.abc import Sequence

import aiohttp
from yarl import URL

from bot.ci.http import NOT_SENT
from bot.features.incidents import chat_formats as chat
from bot.github.client import NETWORK_ERRORS, new_session
from bot.logs import log
from bot.model import Sentence

TIMEOUT = aiohttp.ClientTimeout(total=15, connect=5)
# Hosts would tell less: Mattermost has none of its own, and those of Teams keep changing.
DISCORD = re.compile(r"(/api(?:/v\d+)?/webhooks/\d+/[\w-]+)(?:/slack)?/?")
MATTERMOST = re.compile(r".*/hooks/[a-z0-9]{26}/?")
TEAMS = re.compile(r".*/triggers/[^/]+/paths/invoke/?|/webhookb2/.*")


async def send(webhook: str, message: Sequence[Sentence]) -> bool:
    """Return False if it surely was not taken, and may be later. The URL is a secret, so no error's text is logged."""
    url, payload = _request(webhook, message)
    try:
        async with (
            new_session() as session,
            session.post(url, json=payload, timeout=TIMEOUT, allow_redirects=False) as reply,
        ):
            if reply.status >= 300:
                log.warning("ALERT_WEBHOOK_URL refused a message", status=reply.status)
            return reply.status == 504 or (reply.status < 500 and reply.status != 429)
    except NETWORK_ERRORS as error:
        log.warning("ALERT_WEBHOOK_URL did not answer", reason=type(error).__name__)
        return not isinstance(error, NOT_SENT)


def _request(webhook: str, message: Sequence[Sentence]) -> tuple[URL, chat.Payload]:
    url = URL(webhook)
    if found := DISCORD.fullmatch(url.path):
        # Unless it is told to wait, Discord reports no failure to save the message.
        return url.with_path(found[1], keep_query=True).update_query(wait="true"), chat.discord(message)
    if TEAMS.fullmatch(url.path):
        return URL(webhook, encoded=True), chat.teams(message)  # the query is signed
    if MATTERMOST.fullmatch(url.path):
        return url, chat.mattermost(message)
    return url, chat.slack(message)
