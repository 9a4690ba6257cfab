"""A known issue as the bot opens it, and the one comment that the bot keeps on it."""

from collections.abc import Sequence

from bot.features.known_issues.blocks import FENCE
from bot.features.known_issues.policy import QUIET, IssueHit
from bot.judge import Result
from bot.model import KNOWN_ISSUE_LABEL
from bot.text import count, inert

ISSUE_MARKER = "<!-- ci-triage known issue -->"
HITS_MARKER = "<!-- ci-triage hits -->"
QUIET_COMMENT = f"{HITS_MARKER}\n\n**No hits for {QUIET.days} days.** If the failure is fixed, close this issue."
SHOWN_HITS = 20
UNTRUSTED = (
    f"Someone with triage access has to read it, and then take the label `{KNOWN_ISSUE_LABEL}` off and add it again."
)


def issue_title(result: Result) -> str:
    tests = result.reading.tests
    return f"Known CI failure: {inert.plain(tests[0] if len(tests) == 1 else result.job.name)}"


def issue_body(result: Result, blocks: Sequence[str], actor: str, pull: int) -> str:
    job = inert.link(inert.code(result.job.name), result.job.url)
    return "\n\n".join(
        [
            f"{ISSUE_MARKER}\n{inert.code(actor)} marked a failure of {job} in #{pull} as known.",
            *(f"```{FENCE}\n{block}\n```" for block in blocks),
            "While this issue is open, pull requests show that failure apart from their own. Close it after the fix. "
            "Where the merge check is kept, the bot reruns the job to tell the flake from a real bug. "
            "`retest: true` or `retest: false` in a block decides that everywhere.",
        ]
    )


def hits_comment(hits: Sequence[IssueHit], *, refusal: str | None, is_trusted: bool, applies: bool) -> str:
    """`hits` are the recent ones, newest first. An issue whose latest edit is not trusted may apply as it was."""
    if refusal:
        paragraphs = ["**This issue is refused, and covers no failure.**", inert.block(refusal.split("\n")[:10], 240)]
    elif not applies:
        paragraphs = [f"**This issue covers no failure yet**, because its author lacks triage access. {UNTRUSTED}"]
    else:
        paragraphs = _hits(hits)
    if applies and not is_trusted:
        paragraphs.append(f"The latest edit does not count, and the text from before it still applies. {UNTRUSTED}")
    return "\n\n".join([HITS_MARKER, *paragraphs])


def _hits(hits: Sequence[IssueHit]) -> list[str]:
    if not hits:
        return ["**This is now a known issue.** It has had no hits so far."]
    pulls = count(len({hit.pull for hit in hits}), "pull request")
    # Not as references, each of which would add a line to that pull request's timeline.
    rows = [
        f"| {hit.seen:%Y-%m-%d %H:%M} | {hit.pull} | {inert.link(inert.code(hit.job.replace('|', '/')), hit.url)} |"
        for hit in hits[:SHOWN_HITS]
    ]
    return [
        f"**{count(len(hits), 'hit')} in {pulls}** in the last {QUIET.days} days.",
        "\n".join(["| When (UTC) | Pull request | Job |", "|---|---|---|", *rows]),
    ]
