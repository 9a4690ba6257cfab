"""The incoming webhooks of four chat services. Each keeps what its readers would see, and whom it would notify."""

import html
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import TestServer
from markdown_it import MarkdownIt

SIGNED_QUERY = "?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=sesame"
PATHS = {
    "slack": "/services/T01/B01/sesame",
    "discord": "/api/webhooks/1234/sesame",
    "mattermost": "/chat/hooks/" + "sesame".ljust(26, "0"),
    "teams": "/powerautomate/automations/direct/workflows/1234/triggers/manual/paths/invoke" + SIGNED_QUERY,
}
ADDRESS = r"https?://\S+|www\.\S+"


@dataclass
class Post:
    text: str = ""
    links: list[str] = field(default_factory=list)
    pings: list[str] = field(default_factory=list)


class FakeChat:
    def __init__(self):
        self.origin = ""
        self.posts = []
        self.refusals = []  # the statuses of the next answers

    def url(self, service):
        return self.origin + PATHS[service]

    async def slack(self, request):
        if not (text := (await request.json()).get("text")):
            return web.Response(status=400, text="no_text")
        link = r"<(\w+:[^|>]+)(?:\|([^>]*))?>"
        shown = re.sub(link, r"\2", text)
        links = [html.unescape(address) for address, _ in re.findall(link, text)] + re.findall(ADDRESS, shown)
        self.posts.append(Post(html.unescape(shown.replace("`", "")), links, re.findall(r"<[!@][^>]+>", text)))
        return web.Response(text="ok")

    async def discord(self, request):
        body = await request.json()
        if not (content := body.get("content")):
            return web.json_response({"code": 50006, "message": "Cannot send an empty message"}, status=400)
        if len(content) > 2000:
            return web.json_response({"code": 50035, "message": "Invalid Form Body"}, status=400)
        post = _from_markdown(content)
        if body.get("allowed_mentions") != {"parse": []}:
            post.pings = re.findall(r"@everyone|@here|<@&?\d+>", content)
        self.posts.append(post)
        return web.json_response({"id": "1"}) if request.query.get("wait") == "true" else web.Response(status=204)

    async def mattermost(self, request):
        """Slack's links and mentions are rewritten before the Markdown is read, so code does not protect them."""
        if not (text := (await request.json()).get("text")):
            return web.json_response({"message": "No text specified"}, status=400)
        text = re.sub(r"<[!@](\w+)>", r"@\1", text)
        post = _from_markdown(re.sub(r"<([^<>|\n]+)\|([^>|\n]+)>", r"[\2](\1)", text))
        post.pings = re.findall(r"@\w+", text)
        self.posts.append(post)
        return web.Response(text="ok")

    async def teams(self, request):
        """The workflow runs after the answer, and drops whatever is no card."""
        if not request.raw_path.endswith(SIGNED_QUERY):
            return web.Response(status=401)
        for attachment in (await request.json()).get("attachments", ()):
            card = attachment["content"]
            if (attachment["contentType"], card["type"]) == ("application/vnd.microsoft.card.adaptive", "AdaptiveCard"):
                self.posts.append(_from_card(card))
        return web.Response(status=202)


def _from_markdown(text):
    post = Post()
    for token in MarkdownIt().parseInline(text)[0].children:
        post.text += "\n" if token.type == "softbreak" else token.content
        if token.type == "link_open":
            post.links.append(token.attrs["href"])
        elif token.type == "text":
            post.links += re.findall(ADDRESS, token.content)
    return post


def _from_card(card):
    lines = [block["inlines"] for block in card["body"] if block["type"] == "RichTextBlock"]
    text = "\n".join("".join(run["text"] for run in line) for line in lines)
    links = [run["selectAction"]["url"] for line in lines for run in line if "selectAction" in run]
    return Post(re.sub(r"\{\{DATE\(.*?\)\}\}", "2 January", text), links, re.findall(r"<at>.*?</at>", text))


@asynccontextmanager
async def running_chat():
    chat = FakeChat()

    @web.middleware
    async def refuse(request, handler):
        return web.Response(status=chat.refusals.pop(0)) if chat.refusals else await handler(request)

    application = web.Application(middlewares=[refuse])
    for service, path in PATHS.items():
        application.router.add_post(path.partition("?")[0], getattr(chat, service))
    async with TestServer(application) as server:
        chat.origin = str(server.make_url(""))
        yield chat
