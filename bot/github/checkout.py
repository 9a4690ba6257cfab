"""What a working copy tells: its branch's pull request, and the token that `gh` keeps for its host."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from bot.github import payloads
from bot.github.client import Client
from bot.github.errors import unless_missing
from bot.github.repository import REPOSITORY, RepositoryAPI

REMOTE_URL = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?(scheme)(?P<port>:\d+)?/|:/?)"
    r"(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)
PULL_REF = re.compile(r"refs/pull/(\d{1,9})/head")  # which `gh pr checkout` follows
TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class NoPull(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Remote:
    host: str
    name: str

    @classmethod
    def at(cls, address: str) -> Self | None:
        """From a remote's name, or its URL."""
        if not (match := REMOTE_URL.fullmatch(_git("ls-remote", "--get-url", "--", address))):
            return None
        host = match["host"].lower()
        if match["scheme"] in ("http", "https"):
            return cls(host.removeprefix("www.") + (match["port"] or ""), match["name"])
        if host != "github.com" and (alias := re.search(r"^hostname (\S+)", _output("ssh", "-G", host), re.MULTILINE)):
            host = alias[1]
        return cls(host.removeprefix("ssh."), match["name"])


@dataclass(frozen=True, slots=True)
class Checkout:
    host: str
    repositories: tuple[str, ...]  # in which its pull request may be, the likeliest first
    heads: tuple[tuple[str, str], ...]  # the repositories and branches to which it may have been pushed
    number: int | None

    @classmethod
    def here(cls) -> Self:
        if not (branch := _git("branch", "--show-current")):
            raise NoPull("this folder is on no git branch")
        followed, merge = _git("config", f"branch.{branch}.remote"), _git("config", f"branch.{branch}.merge")
        pushed = _git("config", f"branch.{branch}.pushRemote") or _git("config", "remote.pushDefault")
        names = dict.fromkeys(filter(None, (pushed, followed, "origin", *_git("remote").split())))
        remotes = {name: remote for name in names if (remote := Remote.at(name))}
        if not remotes:
            raise NoPull("this repository has no remote on a GitHub host")
        host = next(iter(remotes.values())).host
        repositories = {name: remote.name for name, remote in remotes.items() if remote.host == host}
        if followed in repositories and (ref := PULL_REF.fullmatch(merge)):
            return cls(host, (repositories[followed],), (), int(ref[1]))
        heads = [(repository, branch) for repository in repositories.values()]
        # A branch may follow its base, or its own namesake under another name.
        if followed in repositories and (other := merge.removeprefix("refs/heads/")) not in _trunks(followed):
            heads.insert(1, (repositories[followed], other))
        bases = (repositories[name] for name in sorted(repositories, key=lambda name: name != "upstream"))
        return cls(host, tuple(dict.fromkeys(bases)), tuple(dict.fromkeys(heads)), None)

    async def find_pull(self, client: Client) -> tuple[RepositoryAPI, int]:
        """A fork's parent is searched too, even if it is no remote."""
        if self.number:
            return await RepositoryAPI.named(client, self.repositories[0]), self.number
        owners, bases = dict[str, str](), dict[int, payloads.Json]()
        for name in self.repositories:
            with unless_missing():
                data = await client.getitem(REPOSITORY, {"repository": name})
                owners[name] = data["owner"]["login"]  # which has changed if the repository has moved
                bases |= {each["id"]: each for each in (data.get("parent"), data) if each}
        if not bases:
            raise NoPull(f"{self.repositories[0]} does not exist on {self.host}, or the token can't see it")
        for name, branch in (head for head in self.heads if head[0] in owners):
            for api in (RepositoryAPI(client, payloads.repository(base)) for base in bases.values()):
                if found := await api.pulls_from(owners[name], branch):
                    return api, found[0].number
        places = " or ".join(base["full_name"] for base in bases.values())
        raise NoPull(f"the branch {self.heads[0][1]} has no open pull request in {places}")


def gh_token(host: str) -> str:
    """Empty if there is none. `gh` would offer a token from the environment to any host, so only its own gets that."""
    is_own_host = host == os.environ.get("GH_HOST", "github.com")
    environment = {name: value for name, value in os.environ.items() if is_own_host or name not in TOKEN_VARIABLES}
    return _output("gh", "auth", "token", "--hostname", host, environment=environment)


def _trunks(remote: str) -> set[str]:
    default = _git("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD").removeprefix(f"{remote}/")
    return {default, "main", "master", ""}


def _git(*arguments: str) -> str:
    return _output("git", *arguments)


def _output(*command: str, environment: Mapping[str, str] | None = None) -> str:
    """Empty if the program is missing or fails."""
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=20
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout).strip()
