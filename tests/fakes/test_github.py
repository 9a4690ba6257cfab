"""The local GitHub, through the clients that the bot uses."""

import asyncio
import base64
import json
import math
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from gidgethub import apps, sansio
from gidgethub.aiohttp import GitHubAPI
from yarl import URL

from bot.fakes.github import LocalGitHub

R = "/repos/acme/widgets"


class Client:
    """Stands where the bot would: calls the API, and receives the webhooks."""

    def __init__(self, github, session):
        self.github, self.session = github, session
        self.repo = github.repository("acme/widgets")
        self.jwt = apps.get_jwt(app_id=str(github.app_id), private_key=github.private_key)
        self.token, _ = github.tokens.issue(1)
        self.inbox = []

    async def receive(self, request):
        self.inbox.append(
            sansio.Event.from_http(request.headers, await request.read(), secret=self.github.webhook_secret)
        )
        return web.Response(status=202)

    async def events(self):
        await self.github.delivered()
        events, self.inbox = self.inbox, []
        return events

    async def __call__(self, line, body=None, *, token=None, headers=()):
        method, path = line.split()
        if token is None:
            token = self.jwt if path.split("/")[1] == "app" else self.token
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        url = URL(self.github.api_url + path if path.startswith("/") else path, encoded=True)
        async with self.session.request(method, url, json=body, headers=headers, allow_redirects=False) as reply:
            raw = await reply.read()
        data = json.loads(raw) if reply.content_type == "application/json" else raw
        return SimpleNamespace(status=reply.status, headers=reply.headers, links=reply.links, data=data)

    async def get(self, path, **options):
        reply = await self(f"GET {path}", **options)
        assert reply.status == 200, reply.data
        return reply.data

    async def register(self, page, **manifest):
        form = {
            "manifest": json.dumps({"url": "https://example.com", "redirect_url": "http://127.0.0.1/done"} | manifest)
        }
        async with self.session.post(self.github.web_url + page, data=form, allow_redirects=False) as reply:
            return URL(reply.headers["Location"]).query


@asynccontextmanager
async def connected(**options):
    async with LocalGitHub(**options) as github, aiohttp.ClientSession() as session:
        client = Client(github, session)
        async with RawTestServer(client.receive) as hook:
            github.webhook_url = str(hook.make_url("/webhook"))
            yield client
            await github.delivered()


@pytest.fixture
async def api():
    async with connected() as client:
        yield client


def failed_run(pull, *passing):
    run = pull.start_run("CI", ["linux", *passing])
    run.fail("linux", log=b"boom\n", annotations=["Process completed with exit code 1."], runner="elm")
    run.succeed_rest()
    return run


def kinds(events):
    return [f"{event.event}.{event.data.get('action')}" for event in events]


@pytest.mark.parametrize("prefix", ["", "/api/v3"])
async def test_gidgethub_signs_in_and_reads_every_page(prefix):
    async with connected(prefix=prefix) as api:
        github, names = api.github, [f"job {number}" for number in range(130)]
        with github.webhooks.muted():
            run = api.repo.open_pull().start_run("CI", names)
        gh = GitHubAPI(api.session, "test", base_url=github.api_url)
        credentials = {"app_id": str(github.app_id), "private_key": github.private_key}
        gh.oauth_token = (await apps.get_installation_access_token(gh, installation_id="1", **credentials))["token"]
        for query, pages in ("", 5), ("?per_page=500", 2):
            github.calls.clear()
            path = f"/repositories/{api.repo.id}/actions/runs/{run.id}/jobs"
            assert [job["name"] async for job in gh.getiter(path + query, iterable_key="jobs")] == names
            assert github.calls == [("GET", path, 200, 1)] * pages
        assert await api.events() == []


async def test_credentials_are_checked(api):
    now = int(time.time())
    for iat, exp in (now - 700, now - 100), (now, now + 3600):
        token = jwt.encode({"iat": iat, "exp": exp, "iss": str(api.github.app_id)}, api.github.private_key, "RS256")
        assert (await api("GET /app", token=token)).status == 401
    assert (await api("GET /app", token=api.token)).status == 401
    assert (await api(f"GET {R}", token=api.jwt)).status == 401
    api.github.tokens.expire()
    assert (await api(f"GET {R}")).data["message"] == "Bad credentials"


async def test_tokens_reach_only_what_they_were_granted(api):
    github, comment = api.github, {"body": "hello"}
    api.repo.open_pull()
    github.repository("other/open", installation=2).open_pull()
    github.repository("other/secret", private=True, installation=2)
    assert (await api("GET /repos/other/secret")).status == 404
    assert (await api("GET /repos/other/secret", token=github.user_token)).status == 200
    assert (await api("POST /repos/other/open/issues/1/comments", comment)).status == 403
    assert (await api(f"POST {R}/issues/1/comments", comment, token=github.user_token)).status == 403
    github.permissions["pull_requests"] = "read"
    refused = await api(f"POST {R}/issues/1/comments", comment)
    assert (refused.status, refused.headers["X-Accepted-GitHub-Permissions"]) == (403, "pull_requests=write")


async def test_uninstalling_ends_tokens_and_events(api):
    api.github.uninstall(1)
    api.repo.open_pull()
    assert kinds(await api.events()) == ["installation.deleted"]
    assert (await api(f"GET {R}")).status == 401
    assert (await api("POST /app/installations/1/access_tokens")).status == 404


@pytest.mark.parametrize("page", ["/settings/apps/new", "/organizations/acme/settings/apps/new"])
async def test_a_manifest_code_converts_once(api, page):
    query = await api.register(f"{page}?state=abc", default_events=["status"])
    app = (await api(f"POST /app-manifests/{query['code']}/conversions", token="")).data
    assert (query["state"], app["events"], app["pem"]) == ("abc", ["status"], api.github.private_key)
    assert (await api(f"POST /app-manifests/{query['code']}/conversions", token="")).status == 404


async def test_a_run_announces_itself_in_order(api):
    failed_run(api.repo.open_pull())
    events = await api.events()
    assert kinds(events) == [
        "pull_request.opened",
        "workflow_run.requested",
        "workflow_run.in_progress",
        "check_run.created",
        "workflow_job.in_progress",
        "check_run.completed",
        "workflow_job.completed",
        "workflow_run.completed",
    ]
    suites = [event.data["check_run"]["check_suite"]["status"] for event in events if event.event == "check_run"]
    assert suites == ["in_progress", "completed"]


async def test_a_fork_is_found_only_by_its_branch_or_by_search(api):
    pull = api.repo.open_pull(fork=True)
    failed_run(pull)
    check = next(event.data["check_run"] for event in await api.events() if event.event == "check_run")
    assert (check["pull_requests"], check["check_suite"]["head_branch"]) == ([], None)
    [run] = (await api.get(f"{R}/actions/runs?head_sha={pull.sha}"))["workflow_runs"]
    [listed] = await api.get(f"{R}/pulls?head={run['head_repository']['owner']['login']}:{run['head_branch']}")
    [searched] = (await api.get(f"/search/issues?q=is:pr+is:open+repo:acme/widgets+{pull.sha}"))["items"]
    assert listed["number"] == searched["number"] == pull.number


async def test_an_old_suite_stays_but_an_old_attempt_hides(api):
    pull = api.repo.open_pull()
    old, new = failed_run(pull), failed_run(pull)
    new.rerun_failed()
    assert (old.number, new.number) == (1, 2)
    latest = (await api.get(f"{R}/commits/{pull.sha}/check-runs"))["check_runs"]
    assert [check["conclusion"] for check in latest] == [None, "failure"]
    assert (await api.get(f"{R}/commits/{pull.sha}/check-runs?filter=all"))["total_count"] == 3


async def test_a_rerun_renumbers_jobs_and_keeps_old_results(api):
    with api.github.ago(hours=1):
        run = api.repo.open_pull().start_run("CI", ["linux", "mac", "gate"], needs={"gate": ["linux"]})
        run.fail("linux")
        run.succeed_rest()
    before = (await api.get(f"{R}/actions/runs/{run.id}/jobs"))["jobs"]
    assert (await api(f"POST {R}/actions/runs/{run.id}/rerun-failed-jobs")).status == 201
    after = (await api.get(f"{R}/actions/runs/{run.id}/jobs"))["jobs"]
    assert run.reruns == [("failed", ["linux", "gate"])]
    assert not {job["id"] for job in before} & {job["id"] for job in after}
    assert [job["conclusion"] for job in before] == ["failure", "success", "skipped"]
    assert [job["conclusion"] for job in after] == [None, "success"]  # the third is listed when the first ends
    started = (await api.get(f"{R}/actions/runs/{run.id}"))["run_started_at"]
    assert before[1]["started_at"] == after[1]["started_at"] < started == after[0]["started_at"]


async def test_the_wait_for_approval_spends_the_first_attempt(api):
    run = api.repo.open_pull(fork=True).start_run("CI", ["linux"], conclusion="action_required")
    assert (await api.get(f"{R}/actions/runs/{run.id}/jobs"))["jobs"] == []
    run.approve()
    jobs = (await api.get(f"{R}/actions/runs/{run.id}/jobs?filter=all"))["jobs"]
    assert [(job["run_attempt"], job["status"]) for job in jobs] == [(2, "in_progress")]


async def test_reruns_are_refused_as_on_github(api):
    async def refusal(path):
        reply = await api(f"POST {R}/actions/{path}")
        assert reply.status == 403
        return reply.data["message"]

    api.github.events.clear()
    run = failed_run(api.repo.open_pull())
    first = run.jobs["linux"]
    run.rerun_failed()
    assert "already running" in await refusal(f"runs/{run.id}/rerun-failed-jobs")
    run.fail("linux")
    assert "current attempt" in await refusal(f"jobs/{first.id}/rerun")
    api.github.on_rerun = lambda run, names: run.fail(*names)
    for _ in range(49):
        assert (await api(f"POST {R}/actions/runs/{run.id}/rerun-failed-jobs")).status == 201
    assert "cannot be retried" in await refusal(f"runs/{run.id}/rerun-failed-jobs")
    with api.github.ago(days=31):
        old = failed_run(api.repo.open_pull())
    assert "over a month ago" in await refusal(f"runs/{old.id}/rerun-failed-jobs")
    broken = api.repo.open_pull().start_run("Bad", [], conclusion="startup_failure")
    assert "cannot be retried" in await refusal(f"runs/{broken.id}/rerun-failed-jobs")


async def test_logs_come_from_a_host_that_wants_the_exact_url_and_no_token(api, tmp_path):
    (log := tmp_path / "build.log").write_bytes(b"\xff boom\n")
    job = api.repo.open_pull().start_run("CI", ["linux"]).fail("linux", log=log)
    url = (await api(f"GET {R}/actions/jobs/{job.id}/logs")).headers["Location"]
    assert await api.get(url, token="") == b"\xff boom\n"
    assert (await api(f"GET {url}")).status == 403
    assert (await api(f"GET {URL(url)}", token="")).status == 403
    job.log = None
    assert b"BlobNotFound" in (await api(f"GET {url}", token="")).data
    assert (len(api.github.calls), len(api.github.downloads)) == (1, 4)


async def test_runs_are_filtered(api):
    with api.github.ago(days=8):
        old = api.repo.push().start_run("Nightly", ["linux"], event="schedule")
    new = api.repo.push().start_run("CI", ["linux"])
    new.fail("linux")
    queued = api.repo.open_pull().enqueue().start_run("CI", ["linux"])
    for query, expected in {
        "runs?branch=main": [new, old],
        "runs?event=merge_group": [queued],
        "runs?status=failure": [new],
        f"workflows/{old.workflow_id}/runs": [old],
    }.items():
        listed = (await api.get(f"{R}/actions/{query}"))["workflow_runs"]
        assert [run["id"] for run in listed] == [run.id for run in expected], query


async def test_statuses_and_other_checks_keep_their_latest(api):
    commit = api.repo.push("release/1.0")
    assert (await api.get(f"{R}/commits/{commit.sha}/status"))["state"] == "pending"
    commit.status("Jenkins", "error")
    commit.status("jenkins", "success")
    combined = await api.get(f"{R}/commits/release/1.0/status")
    assert (combined["state"], combined["total_count"]) == ("success", 1)
    running = commit.check("lint")
    assert commit.check("lint", "failure", title="2 problems") is running
    assert (await api(f"GET {R}/actions/jobs/{running.id}")).status == 404
    assert (await api.get(f"{R}/compare/main...{commit.sha}"))["ahead_by"] == 1


async def test_comments_keep_state_and_echo(api):
    pull = api.repo.open_pull()
    created = (await api(f"POST {R}/issues/1/comments", {"body": "one"})).data
    [comment], path = pull.bot_comments, f"{R}/issues/comments/{created['id']}"
    await api(f"PATCH {path}", {"body": "two"})
    assert (await api(f"PATCH {path}", {"body": "x" * 65_537})).status == 422
    assert [(await api(f"POST {path}/reactions", {"content": "eyes"})).status for _ in range(2)] == [201, 200]
    assert (comment.history, comment.reactions) == (["one", "two"], ["eyes"])
    assert created["performed_via_github_app"]["id"] == api.github.app_id
    assert await api.get(f"{R}/issues/1/comments?since=2999-01-01T00:00:00Z") == []
    pull.delete_comment(comment)
    assert (await api(f"PATCH {path}", {"body": "three"})).status == 404
    senders = [event.data["sender"]["login"] for event in await api.events() if event.event == "issue_comment"]
    assert senders == ["ci-triage[bot]", "ci-triage[bot]", "maintainer"]


async def test_a_label_is_announced_only_when_it_changes(api):
    pull = api.repo.open_pull()
    for name in "AT: CI/RETEST", "at: ci/retest":
        await api(f"POST {R}/issues/1/labels", {"labels": [name]})
    assert pull.labels == ["AT: CI/RETEST"]
    assert [(await api(f"DELETE {R}/issues/1/labels/AT%3A%20CI%2FRETEST")).status for _ in range(2)] == [200, 404]
    assert kinds(await api.events())[1:] == ["pull_request.labeled", "pull_request.unlabeled"]


async def test_triage_shows_as_read(api):
    api.repo.permissions["triager"] = "triage"
    access = await api.get(f"{R}/collaborators/triager/permission")
    assert (access["permission"], access["role_name"]) == ("read", "triage")


async def test_files_have_etags_that_cost_nothing(api):
    api.repo.files[".github/ci-triage.yml"] = "auto_retest: true\n"
    line = f"GET {R}/contents/.github/ci-triage.yml"
    first = await api(line)
    raw = await api(line, headers={"Accept": "application/vnd.github.raw+json"})
    assert base64.b64decode(first.data["content"]) == raw.data == b"auto_retest: true\n"
    cached = await api(line, headers={"If-None-Match": first.headers["ETag"]})
    assert (cached.status, cached.headers["X-RateLimit-Remaining"]) == (304, "4998")
    api.repo.files[".github/ci-triage.yml"] = ""
    assert (await api(line, headers={"If-None-Match": first.headers["ETag"]})).status == 200


async def test_a_former_name_redirects_to_the_id(api):
    api.repo.open_pull()
    api.repo.rename("gadgets")
    read, write = await api(f"GET {R}/pulls?state=all"), await api(f"POST {R}/issues/1/comments", {"body": "hello"})
    assert (read.status, write.status) == (301, 307)
    assert read.headers["Location"] == f"{api.github.api_url}/repositories/{api.repo.id}/pulls?state=all"


async def test_gists_refuse_installation_tokens(api):
    path = "/gists/" + api.github.gist({"build log.txt": "boom"}).rpartition("/")[2]
    assert (await api(f"GET {path}")).status == 403
    file = (await api.get(path, token=""))["files"]["build log.txt"]
    assert await api.get(file["raw_url"], token="") == b"boom"


async def test_a_write_can_fail_before_or_after_it_takes_effect(api):
    pull, faults = api.repo.open_pull(), api.github.faults
    faults.fail("POST .*/comments", 503)
    faults.fail("POST .*/comments", 502, after=True)
    assert [(await api(f"POST {R}/issues/1/comments", {"body": body})).status for body in "abc"] == [503, 502, 201]
    faults.disconnect("POST", after=True)
    with pytest.raises(aiohttp.ClientConnectionError):
        await api(f"POST {R}/issues/1/comments", {"body": "d"})
    assert [comment.body for comment in pull.comments] == ["b", "c", "d"]


async def test_a_call_hangs_until_released(api):
    pull, fault = api.repo.open_pull(), api.github.faults.hang("POST")
    call = asyncio.create_task(api(f"POST {R}/issues/1/comments", {"body": "late"}))
    await fault.reached.wait()
    assert (await api(f"GET {R}/issues/1/comments")).data == []
    fault.release()
    assert ((await call).status, len(pull.comments)) == (201, 1)


async def test_random_failures_follow_the_seed():
    async def statuses():
        async with connected(seed=7) as api:
            api.github.faults.failure_rate = 0.3
            return [(await api(f"GET {R}")).status for _ in range(100)]

    first = await statuses()
    assert first == await statuses()
    assert math.isclose(first.count(502), 30, abs_tol=12)


async def test_rate_limits(api):
    api.repo.open_pull()
    api.github.limits.writes_per_minute = 1
    api.github.limits.exhaust(remaining=3)
    allowed, slowed = [await api(f"POST {R}/issues/1/comments", {"body": "hello"}) for _ in range(2)]
    assert (allowed.status, slowed.status, "Retry-After" in slowed.headers) == (201, 403, True)
    last, spent = [await api(f"GET {R}") for _ in range(2)]
    assert (last.status, spent.status, spent.headers["X-RateLimit-Remaining"]) == (200, 403, "0")


async def test_a_failed_delivery_is_listed_and_keeps_its_guid(api):
    api.github.webhooks.drop()
    api.repo.open_pull().push()
    assert kinds(await api.events()) == ["pull_request.synchronize"]
    newest = await api("GET /app/hook/deliveries?per_page=1")
    [failed] = await api.get(newest.links["next"]["url"], token=api.jwt)
    assert (newest.data[0]["status"], failed["status_code"]) == ("OK", 0)
    assert (await api(f"POST /app/hook/deliveries/{failed['id']}/attempts")).status == 202
    [event] = await api.events()
    assert (event.delivery_id, event.data["action"]) == (failed["guid"], "opened")


async def test_deliveries_can_be_held_duplicated_and_shuffled(api):
    webhooks = api.github.webhooks
    webhooks.hold()
    webhooks.shuffle, webhooks.duplicate_rate, webhooks.concurrency = True, 1, 4
    numbers = [api.repo.open_pull().number for _ in range(20)]
    assert await api.events() == []
    webhooks.release()
    events = await api.events()
    received = [event.data["number"] for event in events]
    assert received != sorted(received) == sorted(numbers * 2)
    assert len({event.delivery_id for event in events}) == 20


async def test_a_push_names_the_paths_that_it_changed(api):
    api.repo.files |= {"old.txt": "", "kept.txt": ""}
    api.repo.push(files={"old.txt": None, "kept.txt": "more", "new.txt": ""})
    [event] = await api.events()
    [commit] = event.data["commits"]
    assert [commit[kind] for kind in ("added", "modified", "removed")] == [["new.txt"], ["kept.txt"], ["old.txt"]]
    assert api.repo.files == {"kept.txt": "more", "new.txt": ""}


async def test_a_click_reaches_only_the_app_that_owns_the_check(api):
    api.github.permissions["checks"] = "write"
    with api.github.webhooks.muted():
        head = api.repo.push()
        own, foreign = head.check("ci-triage", app="ci-triage"), head.check("lint")
    own.rerequest("maintainer")
    foreign.rerequest("maintainer")
    assert kinds(await api.events()) == ["check_run.rerequested"]
    assert (await api(f"PATCH {R}/check-runs/{foreign.id}", {"conclusion": "success"})).status == 403


async def test_artifacts_expire_and_vanish_when_everything_is_rerun(api):
    run = failed_run(api.repo.open_pull())
    artifacts = run.upload("junit", {"a.xml": ""}), run.upload("old", b"", days=0)

    async def statuses():
        return [(await api(f"GET {R}/actions/artifacts/{artifact.id}/zip")).status for artifact in artifacts]

    assert await statuses() == [302, 410]
    run.rerun(run.jobs)
    assert await statuses() == [404, 404]
