"""Google's Secret Manager, for App Engine, whose own settings are plain text."""

import os

TIMEOUT_SECONDS = 20


class SecretUnavailable(Exception):
    pass


def read_secret(name: str) -> bytes:
    """`name` is a secret of this project, or `projects/PROJECT/secrets/NAME` with or without a version."""
    if not name.startswith("projects/"):
        if not (project := os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise SecretUnavailable("GOOGLE_CLOUD_PROJECT is not set, so name it as projects/PROJECT/secrets/NAME")
        name = f"projects/{project}/secrets/{name}"
    if "/versions/" not in name:
        name += "/versions/latest"
    try:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
        from google.cloud.secretmanager import SecretManagerServiceClient
    except ImportError:
        raise SecretUnavailable("Secret Manager needs the gcp extra: pip install 'ci-triage[gcp]'") from None
    try:
        # REST, since gRPC would keep threads running for the sake of one call.
        with SecretManagerServiceClient(transport="rest") as client:
            return bytes(client.access_secret_version(name=name, timeout=TIMEOUT_SECONDS).payload.data)
    except (GoogleAPIError, GoogleAuthError, OSError, ValueError) as error:
        raise SecretUnavailable(
            f"{name} can't be read: {error}\n"
            "It must exist, and the service account needs roles/secretmanager.secretAccessor on it."
        ) from None
