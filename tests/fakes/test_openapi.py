"""Checks the local GitHub against GitHub's OpenAPI descriptions, which .ci/fetch-openapi downloads."""

import json
import os
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from bot.fakes.github.routes import ROUTES
from tests.fakes.test_github import R, connected, failed_run

FOLDER = os.environ.get("GITHUB_OPENAPI_DIR")
pytestmark = pytest.mark.skipif(not FOLDER, reason="set GITHUB_OPENAPI_DIR and run .ci/fetch-openapi")


def load(name):
    def allow_null(schema):  # OpenAPI 3.0's `nullable` means nothing to JSON Schema
        return {"if": {"type": "null"}, "else": schema} if schema.get("nullable") is True else schema

    return json.loads(Path(FOLDER, name).read_bytes(), object_hook=allow_null)


def problems(description, message, data):
    schema = message["content"]["application/json"]["schema"] | {"components": description["components"]}
    return [f"{error.json_path}: {error.message[-200:]}" for error in Draft202012Validator(schema).iter_errors(data)]


def shape(path):
    path = path.replace("/zip", "/{archive_format}")
    return re.sub(r"\{.*\.\.\..*\}|\{[^}]*\}", "{}", path.replace("/repos/{owner}/{repo}", R))


async def test_every_webhook_is_as_described():
    async with connected() as api:
        api.github.permissions["checks"] = "write"
        api.github.events.add("merge_group")
        api.repo.push(files={"README.md": "# Widgets"})
        issue = api.repo.open_issue(labels=["bug"])
        issue.edit("maintainer", "It wobbles")
        issue.comment("contributor", "Here too")
        issue.unlabel("maintainer", "bug")
        issue.close()
        issue.reopen()
        for fork in False, True:
            pull = api.repo.open_pull(fork=fork)
            pull.push()
            failed_run(pull, "mac").rerun_failed()
            pull.start_run("Docs", ["build"]).cancel("build")
            for conclusion in "startup_failure", "action_required":
                pull.start_run("Bad", [], conclusion=conclusion)
            pull.head.status("jenkins", "error", "Cannot be built", "https://jenkins.example.com/job/1")
            pull.head.check("lint", "failure", title="1 problem")
            pull.comment(api.github.bot_login, "one").edit("two")
            pull.delete_comment(pull.comment("contributor", "/retest"))
            pull.label("maintainer", "retest")
            pull.unlabel("maintainer", "retest")
            pull.lock()
            pull.unlock()
            pull.mark_draft()
            pull.mark_draft(False)
            pull.edit("contributor", "More", title="Better")
            own = pull.head.check("ci-triage", "failure", app="ci-triage", actions=[{"identifier": "retest"}])
            own.click("maintainer", "retest")
            own.rerequest("maintainer")
            pull.close()
            pull.reopen()
            pull.enqueue().start_run("CI", ["linux"]).skip("linux")
        api.github.uninstall(1)
        events = await api.events()

    description, found = load("webhooks.json"), set()
    for event in events:
        name = "-".join(filter(None, (event.event, event.data.get("action")))).replace("_", "-")
        body = description["webhooks"][name]["post"]["requestBody"]
        found |= {f"{name} {problem}" for problem in problems(description, body, event.data)}
    assert not found, "\n".join(sorted(found))
    assert {event.event for event in events} == api.github.events | {"installation"}


async def test_every_route_is_as_described():
    description, found, checked = load("rest.json"), set(), set()
    # An account is a user or an enterprise, but the description asks for both at once.
    account = description["components"]["schemas"]["installation"]["properties"]["account"]["else"]
    account["anyOf"] = account.pop("allOf")
    paths = {shape(path): item for path, item in description["paths"].items()}

    async def check(line, *values, body=None, **options):
        reply = await api(line.format(*values), body, **options)
        method, path = line.partition("?")[0].split()
        assert reply.status < 400, (line, reply.data)
        checked.add((method, path))
        described = paths[path][method.lower()]["responses"][str(reply.status)]
        if "$ref" in described:
            described = description["components"]["responses"][described["$ref"].rpartition("/")[2]]
        if reply.data != b"":
            found.update(f"{line} {problem}" for problem in problems(description, described, reply.data))
        return reply.data

    async with connected() as api:
        api.repo.files["README.md"] = "# Widgets\n"
        api.repo.rulesets["main"] = api.repo.protections["main"] = ["linux"]
        api.github.permissions["checks"] = "write"
        pull = api.repo.open_pull(files={"README.md": "@@ -1 +1 @@\n-a\n+b"})
        run, comment = failed_run(pull, "mac"), pull.comment("contributor", "/retest")
        pull.head.status("jenkins", "pending")
        pull.head.check("lint")
        run.report("Test results", "failure")
        await api.github.delivered()

        for path in "/app", "/app/installations", "/app/hook/config", R, f"{R}/pulls":
            await check(f"GET {path}")
        await check("POST /app/installations/{}/access_tokens", 1)
        await check("POST /app/hook/deliveries/{}/attempts", (await check("GET /app/hook/deliveries"))[0]["id"])
        await check("GET /search/issues?q=repo:acme/widgets+{}", pull.sha)
        await check("GET /gists/{}", api.github.gist({"log": "boom"}).rpartition("/")[2], token="")

        await check(f"POST {R}/issues/{{}}/labels", 1, body={"labels": ["retest", "bug"]})
        await check(f"DELETE {R}/issues/{{}}/labels/{{}}", 1, "retest")
        await check(f"POST {R}/issues/{{}}/comments", 1, body={"body": "one"})
        await check(f"PATCH {R}/issues/comments/{{}}", comment.id, body={"body": "two"})
        await check(f"POST {R}/issues/comments/{{}}/reactions", comment.id, body={"content": "eyes"})
        await check(f"POST {R}/issues", body={"title": "Flaky", "labels": ["bug"]})
        await check(f"PATCH {R}/issues/{{}}", 2, body={"state": "closed"})
        own = await check(f"POST {R}/check-runs", body={"name": "ci-triage", "head_sha": pull.sha})
        await check(f"PATCH {R}/check-runs/{{}}", own["id"], body={"conclusion": "success"})
        await check(f"GET {R}/actions/artifacts/{{}}/{{}}", run.upload("junit", {"a.xml": ""}).id, "zip")
        for value, reads in {
            1: "pulls/{} pulls/{}/files issues issues/{} issues/{}/comments issues/{}/events issues/comments",
            comment.id: "issues/comments/{}/reactions",
            pull.sha: "commits/{} commits/{}/check-runs commits/{}/status commits/{}/statuses",
            run.jobs["linux"].id: "check-runs/{}/annotations actions/jobs/{} actions/jobs/{}/logs",
            run.workflow_id: "actions/runs actions/workflows actions/workflows/{} actions/workflows/{}/runs",
            "main": "branches/{} rules/branches/{}",
            f"main...{pull.sha}": "compare/{}",
            "README.md": "contents/{}",
            "maintainer": "collaborators/{}/permission",
        }.items():
            for path in reads.split():
                await check(f"GET {R}/{path}", value)
        await check(f"DELETE {R}/issues/comments/{{}}", comment.id)

        pull.enqueue()
        assert await check(f"GET {R}/git/matching-refs/{{}}", "heads/gh-readonly-queue/main/")
        for path in "", "/jobs", "/artifacts":
            await check(f"GET {R}/actions/runs/{{}}{path}", run.id)
        await check(f"POST {R}/actions/runs/{{}}/rerun-failed-jobs", failed_run(pull).id)
        await check(f"POST {R}/actions/jobs/{{}}/rerun", run.jobs["linux"].id)
        await check("POST /app-manifests/{}/conversions", (await api.register("/settings/apps/new"))["code"], token="")

    assert not found, "\n".join(sorted(found))
    served = {(route.method, shape(route.path)) for route in ROUTES if "repository_id" not in route.path}
    assert checked == served - {("POST", "/graphql")}
