"""Issues, and the comments, reactions and labels that pull requests share with them."""

from ..issues import Comment, Entry, Issue
from ..payloads import accounts, pulls
from ..payloads.accounts import Json, stamp
from ..refusals import Refusal, found, invalid
from .table import Request, parse_time, route

MAX_BODY_BYTES = 65_536
CONVERSATION = "issues or pull_requests"  # whichever the route's subject is


@route("GET R/issues", "issues")
def list_issues(request: Request) -> list[Json]:
    """Pull requests are listed too."""
    repo, state, creator = request.repo, request.query("state", "open"), request.query("creator")
    labels = set(filter(None, request.query("labels").lower().split(",")))
    matching = [
        issue
        for _, issue in sorted({**repo.issues, **repo.pulls}.items(), reverse=True)
        if state in ("all", issue.state) and creator in ("", issue.author) and labels <= {*map(str.lower, issue.labels)}
    ]
    return request.page(matching, pulls.issue)


@route("GET R/issues/{id}", CONVERSATION)
def get_issue(request: Request) -> Json:
    return pulls.issue(request.issue)


@route("POST R/issues", "issues", 201)
def create_issue(request: Request) -> Json:
    if not request.repo.has_issues:
        raise Refusal(410, "Issues has been disabled in this repository.")
    title, labels = request.given("title", str), request.body.get("labels", ())
    return pulls.issue(request.repo.open_issue(request.login, title, _text(request, "Issue") or "", labels))


@route("PATCH R/issues/{id}", CONVERSATION)
def edit_issue(request: Request) -> Json:
    issue = request.issue
    issue.edit(request.login, _text(request, "Issue"), title=request.body.get("title"))
    if request.body.get("state", issue.state) != issue.state:
        (issue.close if issue.state == "open" else issue.reopen)(request.login)
    return pulls.issue(issue)


@route("POST /graphql", "anyone")
def query(request: Request) -> Json:
    """Knows two, by their variables: a comment's edits (`id`), and an issue's edits and labellings."""
    if not request.grant and not request.personal:
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    given = request.given("variables", dict)
    return _query_comment(request, given["id"]) if "id" in given else _query_issue(request, given)


def _query_comment(request: Request, node_id: str) -> Json:
    number = int(node_id.removeprefix("IC_"))
    for repo in filter(request.sees, request.world.repositories.values()):
        if comment := repo.comments.get(number):
            return {"data": {"node": {"userContentEdits": _edits(comment.versions)}}}
    error = {"type": "NOT_FOUND", "message": f"Could not resolve to a node with the global id of '{node_id}'"}
    return {"data": {"node": None}, "errors": [error]}


def _query_issue(request: Request, given: Json) -> Json:
    repo = request.world.names.get(f"{given['owner']}/{given['name']}".lower())
    if not repo or not request.sees(repo) or not (issue := repo.issues.get(given["number"])):
        error = {"type": "NOT_FOUND", "message": f"Could not resolve to an Issue with the number of {given['number']}."}
        return {"data": {"repository": {"issue": None}}, "errors": [error]}
    edit = issue.bodies[-1] if len(issue.bodies) > 1 else None
    described = {
        "author": _actor(issue.bodies[0]),
        "createdAt": stamp(issue.created_at),
        "body": issue.body,
        "editor": edit and _actor(edit),
        "lastEditedAt": edit and stamp(edit.at),
        "userContentEdits": _edits(issue.bodies),
        "timelineItems": {
            "nodes": [
                {"actor": _actor(added), "createdAt": stamp(added.at), "label": {"name": added.text}}
                for added in issue.labellings
            ]
        },
    }
    return {"data": {"repository": {"issue": described}}}


def _edits(versions: list[Entry]) -> Json:
    """The first text is listed once it has been replaced. It stays when older edits give way to the latest 99."""
    kept = [*versions[:0:-1][:99], versions[0]] if len(versions) > 1 else []
    return {"nodes": [{"editor": _actor(each), "editedAt": stamp(each.at), "diff": each.text or None} for each in kept]}


@route("GET R/issues/comments", "issues")
def list_all_comments(request: Request) -> list[Json]:
    since, sort = request.query("since"), request.query("sort")
    comments = [each for each in request.repo.comments.values() if not since or each.updated_at >= parse_time(since)]
    if sort == "updated":
        comments.sort(key=lambda comment: comment.updated_at)
    return request.page(comments[::-1] if sort and request.query("direction") == "desc" else comments, pulls.comment)


@route("GET R/issues/{id}/events", CONVERSATION)
def list_events(request: Request) -> list[Json]:
    """Only those that added a label."""
    issue = request.issue
    return request.page(issue.labellings, lambda added: _labelling(issue, added))


@route("GET R/issues/{id}/comments", CONVERSATION)
def list_comments(request: Request) -> list[Json]:
    comments = request.issue.comments
    if since := request.query("since"):
        comments = [comment for comment in comments if comment.updated_at >= parse_time(since)]
    return request.page(comments, pulls.comment)


@route("POST R/issues/{id}/comments", CONVERSATION, 201)
def create_comment(request: Request) -> Json:
    if request.issue.locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    return pulls.comment(request.issue.comment(request.login, _comment_text(request)))


@route("PATCH R/issues/comments/{comment:\\d+}", CONVERSATION)
def edit_comment(request: Request) -> Json:
    comment = _comment(request)
    comment.edit(_comment_text(request), request.login)
    return pulls.comment(comment)


@route("DELETE R/issues/comments/{comment:\\d+}", CONVERSATION, 204)
def delete_comment(request: Request) -> None:
    request.issue.delete_comment(_comment(request), request.login)


@route("GET R/issues/comments/{comment:\\d+}/reactions", "issues")
def list_reactions(request: Request) -> list[Json]:
    comment = _comment(request)
    matching = [(login, content) for login, content in comment.reactors if request.query("content") in ("", content)]
    return request.page(matching, lambda given: _reaction(comment, *given))


@route("POST R/issues/comments/{comment:\\d+}/reactions", "issues")
def react(request: Request) -> Json:
    comment, content = _comment(request), request.given("content", str)
    if content not in pulls.REACTIONS:
        raise invalid("Reaction", "content", "invalid")
    if comment.react(request.login, content):
        request.status = 201
    return _reaction(comment, request.login, content)


@route("POST R/issues/{id}/labels", CONVERSATION)
def add_labels(request: Request) -> list[Json]:
    for name in request.given("labels", list):
        request.issue.label(request.login, name)
    return _labels(request.issue)


@route("DELETE R/issues/{id}/labels/{name}", CONVERSATION)
def remove_label(request: Request) -> list[Json]:
    if not request.issue.unlabel(request.login, request["name"]):
        raise Refusal(404, "Label does not exist")
    return _labels(request.issue)


def _actor(entry: Entry) -> Json:
    """GraphQL leaves "[bot]" out of an App's login."""
    name = entry.login.removesuffix("[bot]")
    return {"__typename": "User" if name == entry.login else "Bot", "login": name}


def _comment(request: Request) -> Comment:
    return found(request.repo.comments.get(int(request["comment"])))


def _reaction(comment: Comment, login: str, content: str) -> Json:
    return {
        **accounts.node("RE", accounts.id_of(f"{comment.id}{login}{content}")),
        "content": content,
        "user": accounts.user(comment.issue.repo.world.site, login),
        "created_at": stamp(comment.updated_at),
    }


def _labelling(issue: Issue, added: Entry) -> Json:
    number = accounts.id_of(f"{issue.id}{added}")
    return {
        **accounts.node("LE", number),
        **dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app")),
        "url": f"{issue.repo.api_url}/issues/events/{number}",
        "event": "labeled",
        "actor": accounts.user(issue.repo.world.site, added.login),
        "created_at": stamp(added.at),
        "label": {"name": added.text, "color": "ededed"},
    }


def _labels(issue: Issue) -> list[Json]:
    return [pulls.label(issue.repo, name) for name in issue.labels]


def _comment_text(request: Request) -> str:
    if not (text := _text(request, "IssueComment") or "").strip():
        raise invalid("IssueComment", "body", "missing_field")
    return text


def _text(request: Request, resource: str) -> str | None:
    text: str | None = request.body.get("body")
    # Accounts differ on whether GitHub counts characters or bytes, so this takes the stricter reading.
    if text and len(text.encode()) > MAX_BODY_BYTES:
        raise invalid(resource, "body", "custom", message="Body is too long (maximum is 65536 characters)")
    return text
