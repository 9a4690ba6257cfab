"""A stateful GitHub on loopback: script what people and CI do, and it sends the webhooks and answers the API."""

from .commits import Artifact, Check, Commit, Job, Run, Step
from .gateway import Call
from .issues import Comment, Issue, Pull
from .repositories import Repository
from .server import LocalGitHub

__all__ = [
    "Artifact",
    "Call",
    "Check",
    "Comment",
    "Commit",
    "Issue",
    "Job",
    "LocalGitHub",
    "Pull",
    "Repository",
    "Run",
    "Step",
]
