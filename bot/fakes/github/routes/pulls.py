"""Reading pull requests, and the ways to find one from a commit."""

import re

from ..issues import Pull
from ..payloads import code, pulls
from ..payloads.accounts import Json
from ..refusals import found, invalid
from .table import Request, route


def _pull(request: Request) -> Pull:
    return found(request.repo.pulls.get(int(request["id"])))


def _described(request: Request, pull: Pull) -> Json:
    dropped = ("merge_commit_sha", "assignee") if request.version >= "2026-03-10" else ()
    return {name: value for name, value in pulls.pull(pull).items() if name not in dropped}


@route("GET R/pulls", "pull_requests")
def list_pulls(request: Request) -> list[Json]:
    repo, head, base = request.repo, request.query("head"), request.query("base")
    state, sort = request.query("state", "open"), request.query("sort", "created")
    # GitHub ignores a head that lacks its "owner:".
    candidates = repo.pulls_by_head.get(head, []) if ":" in head else repo.pulls.values()
    matching = [pull for pull in candidates if state in ("all", pull.state) and base in ("", pull.base.branch)]
    if sort == "updated":
        matching.sort(key=lambda pull: pull.updated_at)
    if request.query("direction", "desc" if sort == "created" else "asc") == "desc":
        matching.reverse()
    return request.page(matching, lambda pull: _described(request, pull))


@route("GET R/pulls/{id}", "pull_requests")
def get_pull(request: Request) -> Json:
    return _described(request, _pull(request))


@route("GET R/pulls/{id}/files", "pull_requests")
def list_files(request: Request) -> list[Json]:
    pull = _pull(request)
    return request.page(pull.files[:3000], lambda path: code.changed_file(pull.head, path, pull.patches.get(path)))


@route("GET /search/issues", "anyone")
def search(request: Request) -> Json:
    """Knows one search: the pull requests of `repo:OWNER/NAME` that hold a full SHA, optionally `is:open`."""
    terms = request.query("q").split()
    repo = next((request.world.names.get(term[5:].lower()) for term in terms if term.startswith("repo:")), None)
    if not repo or not request.sees(repo):
        raise invalid("Search", "q", "invalid", message="The listed users and repositories cannot be searched")
    states = {term.partition(":")[2] for term in terms if re.fullmatch("(is|state):(open|closed)", term)}
    commits = [repo.commits[sha] for term in terms if (sha := term.removeprefix("sha:")) in repo.commits]
    matching = [repo.pulls[pull.number] for commit in commits for pull in commit.pulls if states <= {pull.state}]
    results = request.counted_page("items", matching, lambda pull: pulls.issue(pull) | {"score": 1.0})
    return results | {"incomplete_results": False, "search_type": "lexical"}
