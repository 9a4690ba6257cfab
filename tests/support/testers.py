"""The testers that report through comments: their wording, and an AutoTester that keeps state."""

from html import escape

ACCOUNT = "acme-autotester"
LABEL = "AT: RETEST"
TESTING = "Status Flag 'Pull Request AutoTester' - "
UNINSPECTED = (
    "Status Flag 'Pre-Test Inspection' - - This Pull Request Requires Inspection... The code must be inspected\n"
    "    NO INSPECTION HAS BEEN PERFORMED ON THIS PULL REQUEST!"
)
INSPECTED = "Status Flag 'Pre-Test Inspection' - SUCCESS: The last commit to this Pull Request has been INSPECTED"
UNREVIEWED = "Status Flag 'Pre-Merge Inspection' - - This Pull Request Requires Inspection..."
OPENINGS = {
    "STARTED": "Testing Jenkins Projects:",
    "PASSED": "Jenkins Testing: all Jobs PASSED",
    "FAILED": "Jenkins Testing: 1 or more Jobs FAILED",
}


def autotester_round(verdict, sha, consoles, number=1, *, raw=True):
    """`consoles` has each job's console, or None for a job that did not fail."""
    rows = [TESTING + OPENINGS[verdict], ""]
    for name, console in consoles.items():
        status = verdict if console is not None or verdict == "STARTED" else "PASSED"
        if raw:
            rows += [
                "<h2>Build Information</h2>",
                f"<h3>Test Name: {name}</h3>",
                f"<ul>\n  <li>Build Num: {number}</li>",
            ]
            rows += [f"  <li>Status: {status}</li>\n</ul>", "<table>\n  <tr>\n    <td>WIDGETS_SOURCE_SHA</td>"]
            rows += [f"    <td>{sha}</td>\n  </tr>\n</table>"]
        else:
            rows += ["Build Information", "", f"Test Name: {name}", "", f"  • Build Num: {number}"]
            rows += [f"  • Status: {status}", "", "Parameter Name\tValue", f"WIDGETS_SOURCE_SHA\t{sha[:7]}"]
    for name, console in consoles.items():
        heading = f"Console Output (last 100 lines) : {name} # {number}"
        if console is not None and raw:
            rows += ["<details>\n<summary>", f"  <b>{heading}</b> (click to expand)", "</summary>"]
            rows += [f"<pre><code>{escape(console)}\nFinished: FAILURE</code></pre>", "</details>"]
        elif console is not None:
            rows += [f"{heading} (click to expand)", "", console, "Finished: FAILURE"]
    return "\n".join(rows)


def autotester_time_out(late, *stopped):
    rows = [f"{TESTING}Failure: Timed out waiting for job {late} to start: Total Wait = 603"]
    server = "on Jenkins server at https://jenkins.example.com"
    return "\n".join(rows + [f"- Terminating Build #4 of Jenkins job {name} {server}" for name in stopped])


def autotester_superseded(old, new):
    return (
        f"{TESTING}Error: Jenkins Jobs - A user has commited a change to the PR before testing completed.  "
        f"The original testing SHA = {old} Does not match the current commit SHA = {new}."
    )


class AutoTester:
    def __init__(self, pull, *names):
        self.pull, self.names, self.number, self.is_retest = pull, names, 0, False

    def say(self, text):
        return self.pull.comment(ACCOUNT, text)

    def start(self):
        self.number, self.sha, self.is_retest = self.number + 1, self.pull.sha, LABEL in self.pull.labels
        if self.is_retest:
            self.say(f"{TESTING}User Requested Retest - Label AT: RETEST will be reset after testing.")
        self.say(autotester_round("STARTED", self.sha, dict.fromkeys(self.names), self.number))
        self.pull.head.status("Pull Request AutoTester", "pending")

    def finish(self, **consoles):
        verdict = "FAILED" if consoles else "PASSED"
        self.say(autotester_round(verdict, self.sha, dict.fromkeys(self.names) | consoles, self.number))
        self.pull.head.status("Pull Request AutoTester", "failure" if consoles else "success")

    def tidy_up(self):
        if self.is_retest:
            self.pull.unlabel(ACCOUNT, LABEL)


MACHINE = "Linux Rocky Linux 9.4, x86_64, AMD EPYC 7763 (zen3), 1 x NVIDIA A100, 555.42.06"


def easybuild_report(tester, host, *, passed, gist="https://gist.example.com/" + "a" * 32):
    return (
        f"Test report by @{tester}\n**{'SUCCESS' if passed else 'FAILED'}**\n"
        f"Build succeeded for {int(passed)} out of 1 (total: 1 hour 2 mins 3 secs) (1 easyconfigs in total)\n"
        f"{host} - {MACHINE}, Python 3.9.18\nSee {gist} for a full test report."
    )


def easybuild_gist(log_url, *, old=False):
    item = "**FAIL (build issue)** _gear-1.0.eb_ " if old else "**FAIL** _gear-1.0.eb_ **(build issue)**\n   "
    return (
        "Test report for PR(s) https://github.example.com/acme/easyconfigs/pull/1\n\n#### Test result\n"
        "Build succeeded for 0 out of 1 (1 easyconfigs in total)\n\n#### Overview of tested easyconfigs (in order)\n"
        f" * {item}(partial log available at {log_url})\n\n#### Time info\n * start: Fri, 02 Jan 2026\n\n"
        "#### System info\n * hostname: elm\n\n#### Environment\n```\n"
        "SITE_NOTE = hush: No space left on device\n```\n"
    )
