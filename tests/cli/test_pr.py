import asyncio
import os
import sys

import pytest

from tests.support.logs import COMPILE_ERROR, DISK_FULL


@pytest.fixture
def preview(github, tmp_path):
    async def run(url, **settings):
        own = {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": github.user_token}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "bot", "pr", url),
            env=os.environ | own | settings,
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = await process.communicate()
        return process.returncode, output.decode(), errors.decode()

    return run


async def test_it_prints_the_comment_and_writes_nothing(preview, github, repo):
    repo.files[".github/ci-triage.yml"] = "auto_retest: true\n"
    pull = repo.open_pull(fork=True)
    run = pull.start_run("CI", ["linux", "mac"])
    run.fail("linux", COMPILE_ERROR)
    run.fail("mac", DISK_FULL)
    status, output, errors = await preview(f"{pull.url}/files#diff")
    assert (status, errors) == (0, "")
    assert "1 code failure, 1 infrastructure fault" in output
    assert {call.method for call in github.calls} == {"GET"}


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("acme/widgets", {}, "expected https://github.com/OWNER/REPO/pull/NUMBER"),
        ("https://github.com/acme/widgets/pull/9", {}, "acme/widgets#9 does not exist"),
        ("https://github.com/acme/widgets/pull/1", {"GITHUB_TOKEN": "wrong"}, "401"),
        ("https://b.example/acme/widgets/pull/1", {"GITHUB_API_URL": "https://a.example"}, "does not serve b.example"),
    ],
)
async def test_a_mistake_is_named(preview, repo, url, settings, message):
    status, output, errors = await preview(url, **settings)
    assert (status > 0, output) == (True, "")
    assert "Traceback" not in errors, errors
    assert message in errors
