"""Repositories, commits and files."""

import base64
import hashlib
from functools import lru_cache
from urllib.parse import quote

from ..commits import Codebase, Commit
from ..service import Hosts
from .accounts import LONG_AGO, Json, links, node, stamp, user

REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees
clone git ssh svn"""
REPOSITORY_COUNTS = """forks forks_count network_count open_issues open_issues_count size stargazers_count
subscribers_count watchers watchers_count"""
REPOSITORY_FLAGS = "archived disabled has_discussions has_downloads has_issues has_pages has_projects has_wiki"


def repository(repo: Codebase) -> Json:
    return _repository(repo.world.site, repo.id, repo.owner, repo.name, repo.private, bool(repo.parent))


@lru_cache(maxsize=1024)
def _repository(site: Hosts, number: int, owner: str, name: str, private: bool, fork: bool) -> Json:
    url = f"{site.api}/repos/{owner}/{name}"
    return {
        **node("R", number),
        "name": name,
        "full_name": f"{owner}/{name}",
        "owner": user(site, owner),
        "private": private,
        "visibility": "private" if private else "public",
        "fork": fork,
        "default_branch": "main",
        "url": url,
        "html_url": f"{site.web}/{owner}/{name}",
        "topics": [],
        "pushed_at": LONG_AGO["updated_at"],
        **LONG_AGO,
        **links(url, REPOSITORY_LINKS),
        **dict.fromkeys(REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(REPOSITORY_FLAGS.split(), False),
        **dict.fromkeys(("description", "homepage", "language", "license", "mirror_url")),
    }


def reference(commit: Commit) -> Json:
    repo, sha = commit.repo, commit.sha
    return {"sha": sha, "url": f"{repo.api_url}/commits/{sha}", "html_url": f"{repo.url}/commit/{sha}"}


def branch_ref(name: str, tip: Commit) -> Json:
    api = tip.repo.api_url
    target = {"type": "commit", "sha": tip.sha, "url": f"{api}/git/commits/{tip.sha}"}
    return {
        "ref": f"refs/heads/{name}",
        "node_id": f"REF_{name}",
        "url": f"{api}/git/refs/heads/{name}",
        "object": target,
    }


def signatures(commit: Commit) -> Json:
    signature = {"name": commit.author, "email": f"{commit.author}@example.com", "date": stamp(commit.created_at)}
    return {"author": signature, "committer": signature}


def head_commit(commit: Commit) -> Json:
    described = {"id": commit.sha, "tree_id": commit.sha, "message": commit.message}
    return described | {"timestamp": stamp(commit.created_at)} | signatures(commit)


def commit(commit: Commit) -> Json:
    own = reference(commit)
    unsigned = {"verified": False, "reason": "unsigned", "signature": None, "payload": None, "verified_at": None}
    details = {"message": commit.message, "url": own["url"], "tree": own, "comment_count": 0, "verification": unsigned}
    return {
        **own,
        **links(own["url"], "comments"),
        **dict.fromkeys(("author", "committer"), user(commit.repo.world.site, commit.author)),
        "node_id": f"C_{commit.sha}",
        "commit": details | signatures(commit),
        "parents": [reference(commit.parent)] if commit.parent else [],
    }


def changed_file(commit: Commit, path: str, patch: str | None) -> Json:
    """A file that is binary, or whose change is very large, has no patch."""
    urls = dict.fromkeys(("blob_url", "raw_url", "contents_url"), f"{commit.repo.url}/blob/{commit.sha}/{quote(path)}")
    counts = {"additions": 1, "deletions": 1, "changes": 2}
    return {"filename": path, "status": "modified", "sha": commit.sha, **urls, **counts} | (
        {"patch": patch} if patch else {}
    )


def file(repo: Codebase, path: str, content: bytes) -> Json:
    url, inline = f"{repo.api_url}/contents/{quote(path)}", len(content) <= 1 << 20
    return {
        **dict.fromkeys(("git_url", "html_url", "download_url")),
        "type": "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "size": len(content),
        "sha": hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest(),
        "encoding": "base64" if inline else "none",
        "content": base64.encodebytes(content).decode() if inline else "",
        "url": url,
        "_links": {"self": url, "git": None, "html": None},
    }
