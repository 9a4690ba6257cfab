"""The deployment files, run as Heroku, App Engine and a container engine run them."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from bot.install.env_file import as_text
from bot.settings.app import Settings
from bot.settings.ci import CiSettings
from tests.install.commands import assert_no_secret, fetch
from tests.support.logs import COMPILE_ERROR
from tests.support.waiting import says

ROOT = Path(__file__).parents[2]
APP_YAML = YAML(typ="safe").load(ROOT / "app.yaml")
APP_ENGINE = {"GAE_ENV": "standard", "GOOGLE_CLOUD_PROJECT": "acme", **APP_YAML["env_variables"]}

# Hides Google's libraries, if they are installed, so that nothing looks for Google's hosts.
STAND_IN = {
    "api_core/exceptions.py": "class GoogleAPIError(Exception): pass",
    "auth/exceptions.py": "class GoogleAuthError(Exception): pass",
    "cloud/secretmanager.py": """
from pathlib import Path
from types import SimpleNamespace
from google.api_core.exceptions import GoogleAPIError

class SecretManagerServiceClient:
    def __init__(self, transport): pass
    def __enter__(self): return self
    def __exit__(self, *_): pass
    def access_secret_version(self, *, name, timeout):
        if not (path := Path(__file__).parents[1] / name).exists():
            raise GoogleAPIError("404 Secret not found")
        return SimpleNamespace(payload=SimpleNamespace(data=path.read_bytes()))
""",
}


@pytest.fixture
def google(tmp_path):
    def install(files):
        for name, text in {"__init__.py": "", **files}.items():
            path = tmp_path / "libraries" / "google" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return {"PYTHONPATH": str(tmp_path / "libraries")}

    return install


async def assert_it_works(server, github, repo, folder):
    url = await server.listening()
    assert (await fetch(f"{url}/healthz")).status == 200
    github.webhook_url = f"{url}/webhook"
    pull = repo.open_pull()
    pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await says(pull, "sprocket")
    assert all(attempt.ok for attempt in github.webhooks.attempts)
    server.process.terminate()
    assert await server.ended() == 0
    assert_no_secret(server.output, github)
    assert not list(folder.iterdir())


@pytest.mark.thorough
async def test_heroku(launch, github, repo, postgres, folder):
    (line,) = re.findall(r"(?m)^web: (.+)", (ROOT / "Procfile").read_text())
    server = await launch(line, DYNO="web.1", DATABASE_URL=postgres.new_database(), **github.environment())
    await assert_it_works(server, github, repo, folder)


@pytest.mark.thorough
async def test_the_dockerfiles_command(launch, github, repo, postgres, folder):
    entry, command = map(json.loads, re.findall(r"(?m)^(?:ENTRYPOINT|CMD) (.+)", (ROOT / "Dockerfile").read_text()))
    server = await launch(" ".join(entry + command), DATABASE_URL=postgres.new_database(), **github.environment())
    await assert_it_works(server, github, repo, folder)


@pytest.mark.thorough
async def test_app_engine(launch, github, repo, postgres, google, folder, tmp_path):
    secret = as_text({**github.environment(), "DATABASE_URL": postgres.new_database()})
    libraries = google(STAND_IN | {"projects/acme/secrets/ci-triage/versions/latest": secret})
    (tmp_path / "read-only").touch()  # not even root can make a folder under a file
    server = await launch(APP_YAML["entrypoint"], HOME=str(tmp_path / "read-only"), **APP_ENGINE, **libraries)
    await assert_it_works(server, github, repo, folder)


@pytest.mark.parametrize(
    ("files", "variables", "message"),
    [
        ({}, {}, "SETTINGS_SECRET needs the gcp extra"),
        (STAND_IN, {}, "projects/acme/secrets/ci-triage/versions/latest can't be read: 404"),
        (STAND_IN, {"GOOGLE_CLOUD_PROJECT": ""}, "GOOGLE_CLOUD_PROJECT is not set"),
        (
            STAND_IN | {"projects/other/secrets/s/versions/2": "PORT=1\nsesame"},
            {"SETTINGS_SECRET": "projects/other/secrets/s/versions/2"},
            "SETTINGS_SECRET's text, line 2",
        ),
    ],
)
async def test_app_engine_without_its_secret(launch, google, files, variables, message):
    server = await launch(APP_YAML["entrypoint"], **APP_ENGINE | variables, **google(files))
    assert await server.ended() == 1
    assert message in server.output


def test_app_yaml_stays_on_and_holds_no_secret():
    assert APP_YAML["manual_scaling"] == {"instances": 1}
    assert APP_YAML["runtime"] == "python" + (ROOT / ".python-version").read_text().strip().replace(".", "")
    for name in APP_YAML["env_variables"].keys() - {"SETTINGS_SECRET"}:
        assert "Secret" not in str(Settings.model_fields[name.lower()].annotation)


def test_the_pins_satisfy_the_project_and_its_gcp_extra():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(re.fullmatch(r"([\w.-]+)==(\S+)(?: ;.*)?", line).groups() for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for need in map(Requirement, project["dependencies"] + project["optional-dependencies"]["gcp"]):
        assert pins[canonicalize_name(need.name)] in need.specifier


@pytest.mark.skipif(not shutil.which("git"), reason="git reads the patterns")
def test_app_engine_is_sent_the_program_and_no_secret(folder):
    sent = {"app.yaml", "requirements.txt", "bot/__main__.py", "bot/classify/rules/network.toml"}
    for name in sent | {".env", "bot/.env", "app.pem", "ci-triage.sqlite", ".venv/bin/python"}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    subprocess.run(["git", "init", "--quiet"], check=True)
    listing = ["git", "ls-files", "--others", f"--exclude-from={ROOT / '.gcloudignore'}"]
    assert set(subprocess.check_output(listing, text=True).split()) == sent


def test_the_manual_lists_every_setting():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("install.md", "second-opinion.md"))
    listed = set(re.findall(r"(?m)^\| `([A-Z_]+)` \|", manual))
    ours = {name.upper() for name in Settings.model_fields.keys() - CiSettings.model_fields.keys()}
    assert listed == ours | {"SETTINGS_SECRET"}
