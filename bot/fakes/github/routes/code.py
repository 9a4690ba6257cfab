"""A repository, its files and its commits."""

from ..commits import Commit, content_of
from ..payloads import accounts, code
from ..payloads.accounts import Json
from ..refusals import Refusal, found
from .table import Request, route

BASE_PERMISSIONS = {"triage": "read", "maintain": "write"}


def commit_at(request: Request, ref: str) -> Commit:
    repo = request.repo
    commit = repo.commits.get(ref) or repo.branches.get(ref.removeprefix("refs/").removeprefix("heads/"))
    if not commit:
        raise Refusal(422, f"No commit found for SHA: {ref}")
    return commit


@route("GET R", "metadata")
def get_repository(request: Request) -> Json:
    parent = request.repo.parent
    return code.repository(request.repo) | ({"parent": code.repository(parent)} if parent else {})


@route("GET R/collaborators/{login}/permission", "metadata")
def get_permission(request: Request) -> Json:
    repo, login = request.repo, request["login"]
    role = repo.permissions.get(login, "none" if repo.private else "read")
    user = accounts.user(request.world.site, login) | {"role_name": role}
    return {"permission": BASE_PERMISSIONS.get(role, role), "role_name": role, "user": user}


@route("GET R/contents/{path:.+}", "contents")
def get_file(request: Request) -> Json | bytes:
    text = found(request.repo.files.get(request["path"]))
    content = content_of(text)
    if ".raw" in request.http.headers.get("Accept", ""):
        return content
    return code.file(request.repo, request["path"], content)


@route("GET R/branches/{branch:.+}", "contents")
def get_branch(request: Request) -> Json:
    tip = found(request.repo.branches.get(request["branch"]))
    url = f"{request.repo.api_url}/branches/{tip.branch}"
    contexts = request.repo.protections.get(request["branch"], [])
    checks = [{"context": context, "app_id": None} for context in contexts]
    required = {"enforcement_level": "everyone" if contexts else "off", "contexts": contexts, "checks": checks}
    rules = {"enabled": bool(contexts), "required_status_checks": required}
    protection = {"protected": bool(contexts), "protection": rules, "protection_url": f"{url}/protection"}
    return {"name": tip.branch, "commit": code.commit(tip), "_links": {"self": url, "html": url}, **protection}


@route("GET R/git/matching-refs/{prefix:.+}", "contents")
def list_matching_branches(request: Request) -> list[Json]:
    branches, prefix = request.repo.branches, request["prefix"]
    return [code.branch_ref(name, branches[name]) for name in sorted(branches) if f"heads/{name}".startswith(prefix)]


@route("GET R/compare/{base:.+}...{head:.+}", "contents")
def compare(request: Request) -> Json:
    base, head = (list(commit_at(request, request[side]).history()) for side in ("base", "head"))
    shared = len(set(base) & set(head))
    ahead, behind = len(head) - shared, len(base) - shared
    url = f"{request.repo.url}/compare/{base[0].sha}...{head[0].sha}"
    return {
        **dict.fromkeys(("url", "html_url", "permalink_url", "diff_url", "patch_url"), url),
        "base_commit": code.commit(base[0]),
        "merge_base_commit": code.commit(head[ahead]),
        "status": "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical",
        "ahead_by": ahead,
        "behind_by": behind,
        "total_commits": ahead,
        "commits": [code.commit(commit) for commit in reversed(head[:ahead])],
    }


@route("GET R/commits/{ref}", "contents")
def get_commit(request: Request) -> Json:
    return code.commit(commit_at(request, request["ref"]))
