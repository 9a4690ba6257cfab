"""Issues and pull requests, their comments and their labels."""

from urllib.parse import quote

from ..commits import Codebase
from ..issues import Comment, Issue, Pull, Tracker
from .accounts import Json, app, id_of, links, node, stamp, user
from .code import repository

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")
PULL_LINKS = ("self", "html", "issue", "comments", "commits", "statuses", "review_comment", "review_comments")


def pull(pull: Pull) -> Json:
    url = f"{pull.repo.api_url}/pulls/{pull.number}"
    return {
        **_conversation(pull),
        **links(url, "diff patch commits statuses review_comment review_comments"),
        **dict.fromkeys(("auto_merge", "merge_commit_sha", "merged_by")),
        **dict.fromkeys(("additions", "deletions", "changed_files"), len(pull.files)),
        "url": url,
        "issue_url": _issue_url(pull),
        "head": _side(pull.source, pull.branch, pull.sha),
        "base": _side(pull.repo, pull.base.branch, pull.base.sha),
        "merged": pull.merged,
        "merged_at": stamp(pull.closed_at) if pull.merged else None,
        "mergeable": False if pull.has_conflicts else None,
        "mergeable_state": "dirty" if pull.has_conflicts else "unknown",
        "maintainer_can_modify": False,
        "commits": len(pull.commits),
        "review_comments": 0,
        "requested_reviewers": [],
        "requested_teams": [],
        "_links": {name: {"href": url} for name in PULL_LINKS},
    }


def issue(issue: Issue) -> Json:
    url = _issue_url(issue)
    described = {
        **_conversation(issue),
        **links(url, "events labels"),
        "url": url,
        "repository_url": issue.repo.api_url,
        "reactions": _reactions(url, []),
    }
    if isinstance(issue, Pull):
        pull_url = f"{issue.repo.api_url}/pulls/{issue.number}"
        described["pull_request"] = {"url": pull_url, "html_url": issue.url, **links(issue.url, "diff patch")}
    return described


def comment(comment: Comment) -> Json:
    repo, slug = comment.issue.repo, comment.author.removesuffix("[bot]")
    url = f"{repo.api_url}/issues/comments/{comment.id}"
    return {
        **node("IC", comment.id),
        **_author(repo, comment.author),
        "url": url,
        "html_url": f"{comment.issue.url}#issuecomment-{comment.id}",
        "issue_url": _issue_url(comment.issue),
        "body": comment.body,
        "created_at": stamp(comment.created_at),
        "updated_at": stamp(comment.updated_at),
        "performed_via_github_app": app(repo.world, slug) if slug != comment.author else None,
        "reactions": _reactions(url, comment.reactions),
    }


def label(repo: Tracker, name: str) -> Json:
    return {
        **node("LA", id_of(name)),
        **dict.fromkeys(("archived_at", "archived_by")),
        "name": name,
        "url": f"{repo.api_url}/labels/{quote(name, safe='')}",
        "description": "",
        "color": "ededed",
        "default": False,
    }


def _conversation(issue: Issue) -> Json:
    """What a pull request and an issue have in common."""
    return {
        **node("I", issue.id),
        **_author(issue.repo, issue.author),
        **dict.fromkeys(("assignee", "milestone", "active_lock_reason")),
        "number": issue.number,
        "title": issue.title,
        "body": issue.body,
        "state": issue.state,
        "html_url": issue.url,
        "labels": [label(issue.repo, name) for name in issue.labels],
        "comments": len(issue.comments),
        "comments_url": f"{_issue_url(issue)}/comments",
        "created_at": stamp(issue.created_at),
        "updated_at": stamp(issue.updated_at),
        "closed_at": stamp(issue.closed_at),
        "assignees": [],
        "locked": issue.locked,
        "draft": isinstance(issue, Pull) and issue.draft,
    }


def _author(repo: Tracker, login: str) -> Json:
    association = "COLLABORATOR" if login in repo.permissions else "NONE"
    return {"user": user(repo.world.site, login), "author_association": association}


def _side(repo: Codebase, branch: str, sha: str) -> Json:
    described = repository(repo)
    return {"label": f"{repo.owner}:{branch}", "ref": branch, "sha": sha, "repo": described, "user": described["owner"]}


def _issue_url(issue: Issue) -> str:
    return f"{issue.repo.api_url}/issues/{issue.number}"


def _reactions(url: str, given: list[str]) -> Json:
    return {"url": f"{url}/reactions", "total_count": len(given), **{name: given.count(name) for name in REACTIONS}}
