import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.classify.redact import redact

SECRET = "Zq7" * 12


@pytest.mark.parametrize(
    "form",
    [
        "ghp_{}",
        "x-access-token:ghs_{}",
        "ghs_12345_eyJhbGciOi.{}.c2ln-_x",
        "github_pat_11A_{}",
        "glpat-{}",
        "eyJhbGciOiJI.eyJzdWIiOiIx.{}",
        "https://ci:{}@git.example.com/a",
        "https://ci:a@b{}@git.example.com/a",
        "https://{}@git.example.com/a",
        "https://blob.example.com/a?se=1&sig={}&sp=r",
        "https://bucket.example.com/a?X-Amz-Signature={}",
        "Authorization: Bearer {}",
        "'authorization': 'basic {}'",
        "DB_PASSWORD={}",
        "password='two {}'",
        '"api_key": "{}"',
        "AWS_SECRET_ACCESS_KEY: {}",
        "tool --password {} --fast",
        "curl -s -u ci:{} https://example.com",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n{}\n-----END RSA PRIVATE KEY-----",
        "{0}{0}",
    ],
)
def test_secrets_are_masked(form):
    masked = redact(form.format(SECRET))
    assert "Zq7" not in masked
    assert "***" in masked


@pytest.mark.parametrize(
    "text",
    [
        "a.c:1:1: error: expected ';' before '}' token",
        "SyntaxError: Unexpected token: <",
        "ssh://git@git.example.com/a at 9a98f4f33032594ec6ceae8b2a41ab1f0e4c7c94",
        "assert token == 3",
        "FAILED tests/test_password.py::test_secret_token",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@given(st.text(), st.text())
def test_a_token_is_masked_wherever_it_stands(before, after):
    assert SECRET not in redact(f"{before}ghp_{SECRET}{after}")
