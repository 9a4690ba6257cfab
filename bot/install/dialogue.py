"""The terminal's side of `setup`."""

import asyncio
import os
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import parse_qsl

import click

from bot.github.client import new_session
from bot.install.adoption import Adopted
from bot.install.findings import inert
from bot.install.manifest_flow import AppRequest, Flow
from bot.settings.environment import ENV_FILE

STDIN = 0

WITHOUT_BROWSER = """
If your browser is on another machine, forward the port from there first:

  ssh -L {port}:127.0.0.1:{port} THIS-MACHINE

Or paste the long address below into that browser. GitHub then sends it to a page that does not load:
paste that page's address here.

{portable}
"""
NEXT_STEPS = """
Next:
  1. Start the server, where GitHub reaches it as {webhook}
       ci-triage serve
  2. Install the App on your repositories:
       {install}
  3. Check everything:
       ci-triage doctor"""


async def register(request: AppRequest, port: int, *, open_browser: bool) -> Adopted:
    async with new_session() as session:
        flow = Flow(session, request, lambda reason: click.echo(reason, err=True))
        async with flow.listening(port):
            owner = request.organisation or "your own account (for an organisation, use --org)"
            click.echo(f"To register the App on {request.site.web.host} for {owner}, open\n\n  {flow.start_url}")
            if open_browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[str(flow.start_url)], daemon=True).start()
            else:
                click.echo(WITHOUT_BROWSER.format(port=flow.origin.port, portable=flow.portable_url), nl=False)
            click.echo("\nWaiting for GitHub. Ctrl-C gives up.")
            with suppress(OSError):  # input from a file can't be waited for
                asyncio.get_running_loop().add_reader(STDIN, _take_pasted_address, flow)
            return await asyncio.shield(flow.adopted)  # which a key that comes after Ctrl-C still sets


def conclude(request: AppRequest, adopted: Adopted) -> None:
    app = adopted.registration
    click.echo(f"\nRegistered {inert(app.slug)}, App ID {inert(app.id)}.")
    if adopted.is_saved:
        click.echo(f"Its key is in {ENV_FILE.absolute()}, which only you can read. Keep it out of version control.")
    for chore in adopted.chores:
        click.secho(f"\n{chore}", fg="yellow")
    click.echo(NEXT_STEPS.format(webhook=inert(request.webhook_url), install=inert(app.install_page)))


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over this dialogue."""
    is_local_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return is_local_mac or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _take_pasted_address(flow: Flow) -> None:
    if not (typed := os.read(STDIN, 1 << 16)):
        asyncio.get_running_loop().remove_reader(STDIN)
    for address in filter(str.strip, typed.decode(errors="replace").splitlines()):
        flow.come_back(dict(parse_qsl(address.strip(" '\"").partition("?")[2])))
