import random
import time
import timeit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from hypothesis import given
from hypothesis import strategies as st

from bot.classify.redact import has_credential, redact
from tests.support.secrets import examples, survives

TOKEN = "Zq7" * 12
COMMIT = "9a98f4f33032594ec6ceae8b2a41ab1f0e4c7c94"


def test_no_part_of_a_secret_survives_in_any_form():
    assert [redact(text) for text, secrets in examples() if survives(secrets, redact(text))] == []


@pytest.mark.thorough
@pytest.mark.parametrize("unit", ["a", "'", "'a ", "(", "://a:", "/hook/a1", "word ", "pwd=", "pwd='", "[", ":*"])
@pytest.mark.parametrize("start", ["", "password = '", "identified by ", "https://a:", "seed args = (", "test_login["])
def test_the_time_is_linear(start, unit):
    def seconds(repeats):
        text = start + unit * repeats + "@"
        return min(timeit.repeat(lambda: redact(text), timer=time.process_time, number=1, repeat=3))

    assert seconds(16_000) < 20 * seconds(2000) + 0.01


@pytest.mark.parametrize("prefix", ["", "#12 0.412 ", "web-1  | ", "E           "])
def test_each_line_of_a_private_key_is_masked_by_itself(prefix):
    formats = serialization.PrivateFormat
    for curve in ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1():
        key = ec.derive_private_key(random.Random(1).getrandbits(curve.key_size - 1), curve)
        for form in formats.PKCS8, formats.TraditionalOpenSSL:
            pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
            assert {redact(prefix + line) for line in pem.splitlines() if len(line) == 64} == {prefix + "***"}


def test_a_whole_key_becomes_one_mask():
    pem = ed25519.Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    assert redact(f"before\n{pem.decode()}after") == "before\n***\nafter"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("['tool', '--password', 'two words', '--fast']", "['tool', '--password', '***', '--fast']"),
        ("Server=db;Pwd=a&b;Encrypt=true", "Server=db;Pwd=***;Encrypt=true"),
        ("fatal: https://ci:a@b@git.example.com/a not found", "fatal: https://***@git.example.com/a not found"),
        ("docker login -p swordfish r.example.com && mkdir -p a", "docker login -p *** r.example.com && mkdir -p a"),
        ('~ password = "old" -> "new" # forces replacement', '~ password = "***" -> "***" # forces replacement'),
        ("postgres://ci:a/b@c@db.example.com:5432/app is down", "postgres://***@db.example.com:5432/app is down"),
        ("https://ci:a@npm.example.com/@acme/gear", "https://***@npm.example.com/@acme/gear"),
        ("db.example.com:5432:app:ci:swordfish", "db.example.com:5432:app:ci:***"),
        ("args = ('ci', 'Winter2026!', 'eu-west-1')", "args = ('ci', '***', 'eu-west-1')"),
        (f"/home/ci/.cache/hooks/python-{TOKEN}/bin/lint", "/home/ci/.cache/hooks/python-***/bin/lint"),
    ],
)
def test_the_words_around_a_secret_stay(text, masked):
    assert redact(text) == masked == redact(masked)


@pytest.mark.parametrize(
    "text",
    [
        "a.c:1:1: error: expected ';' before '}' token",
        "SyntaxError: Unexpected token: <",
        f"ssh://git@git.example.com/a at {COMMIT}",
        f"git fetch origin +{COMMIT}:refs/remotes/pull/7/merge",
        f"pull r.example.com/app:1.2@sha256:{COMMIT}{COMMIT[:24]}",
        f"integrity checksum failed: wanted sha512-{TOKEN}==",
        f"example.com/gear v1.2.0 h1:{TOKEN}=",
        f"/nix/store/{'a1b2z9xk' * 4}-gear-1.2/bin/gear",
        "undefined reference to `_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEED1Ev'",
        "assert token == 3",
        "client = connect(user=user, password=password, token=self.token)",
        "KeyError: 'password'",
        "FAILED tests/test_password.py::test_secret_token[sha256-utf8]",
        "--- PASS: TestParseURL/ipv6_host (0.00s)",
        "testHttp2ClientSendsRstStreamOnIOException(com.example.Http2ClientIT)",
        "Kokkos_CoreUnitTest_Cuda1_MPI_4 ***Failed",
        "Could not resolve io.jsonwebtoken:jjwt-gson:jar:0.11.2",
        "fatal: Authentication failed for 'https://git.example.com/a.git/'",
        'FATAL: password authentication failed for user "postgres"',
        "Error: Input required and not supplied: token",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        "PWD=/home/runner/work",
        "docker run -u 1000:1000 -p 8080:80 app",
        "https://ci.example.com/upload?token=&branch=main",
        "rspec --seed 1234",
        "pytest --hypothesis-seed=271828182845904523536028747135266249775",
        "gradlew test -Dtests.seed=9F3A61C07B2E44D8 --seed 0x5eed1234",
        "model = fit(seed=np.random.randint(100))",
        "adb --serial emulator-5554 shell",
        "npm error code: 'EINVALIDPACKAGENAME'",
        "the node is identified by its name",
        'Error: secret "db-login" not found',
        "assert fields == ['user', 'password', 'email']",
        'getpass("Enter a password " + hint)',
        "password: (sensitive value) -> (known after apply)",
        '~ instance_type = "t3.micro" -> "m5.2xlarge"',
        "args = ('build', '--target', 'x86_64-linux', 'python3.12', 'worker-12')",
        "FAILED tests/test_a.py::test_login[chromium-settings0-oauth2]",
        "GET http://registry.example.com:4873/@acme/gear 404",
        "http://localhost:3000/users/me@example.com/profile",
        "git+ssh://git@git.example.com:acme/gear.git@v1.2",
        "docker://registry:5000/app@sha256:12",
        f"https://git.example.com/acme/webhooks/blob/{COMMIT}/README.md",
        "https://ci.example.com/acme/builds/0b7e4c1a-52d3-4f6e-9a10-3c8d2e7f5b64",
        "apt-get install gcc make curl wget cmake ninja clang unzip bison flex gawk patch rsync",
        "at Gears$$anonfun$turn$1$$anonfun$apply$2.apply(Gears.scala:7)",
        "Process completed with exit code 137.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_link_may_hold_a_random_id_but_no_credential():
    assert not has_credential(f"https://ci.example.com/pipelines/{TOKEN}/7")
    assert not has_credential("https://git.example.com/acme/webhooks/actions/runs/123456789/job/987654321")
    assert has_credential(f"https://ci.example.com/pipelines/7?token={TOKEN}")


@given(st.text(), st.text())
def test_a_token_is_masked_wherever_it_stands(before, after):
    assert TOKEN not in redact(f"{before}ghp_{TOKEN}{after}")
