"""How the comment refers to a job, a file or a line of a log."""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from bot.classify.workspace import is_absolute
from bot.features.comment.report import Report
from bot.judge import is_foreign, plain_path
from bot.model import QUEUE_EVENT, Diagnosis, Job, Location, Name, Sentence
from bot.text import inert, listed, written


class References:
    def __init__(self, report: Report) -> None:
        self._report = report
        jobs = [result.job for result in report.results]
        self._namesakes = Counter(job.sharded_name for job in jobs)
        self._workflow_namesakes = Counter((job.workflow, job.sharded_name) for job in jobs)

    def job(self, job: Job) -> str:
        name = job.sharded_name
        if self._namesakes[job.sharded_name] > 1 and job.workflow:
            name = f"{job.workflow} / {name}"
        if self._workflow_namesakes[job.workflow, job.sharded_name] > 1 and job.event:
            name = f"{name} ({'merge queue' if job.event == QUEUE_EVENT else job.event})"
        return self._name(Name(name, job.url)) + (f" ({inert.code(job.remark, 200)})" if job.remark else "")

    def jobs(self, jobs: Sequence[Job], most: int = 4) -> str:
        return written(listed(jobs, most), self.job)

    def source(self, location: Location) -> str:
        """A link only where the file is known to be at that path in the repository."""
        path, changed = plain_path(location.path), self._report.changed_files.find(location)
        line = f":{location.line}" if location.line else ""
        if not changed and (is_foreign(path) or location.is_partial or is_absolute(path)):
            return inert.code((path.rpartition("/")[2] if location.is_partial else path) + line)
        path = changed or path
        url = f"{self._report.repository.url}/blob/{self._report.pull.sha}/{quote(path, errors='replace')}"
        link = self._name(Name(path + line, url + line.replace(":", "#L")))
        return f"{link} (a changed file)" if changed else link

    def log_line(self, job: Job, diagnosis: Diagnosis) -> str:
        if not (job.log_url and diagnosis.line):
            return ""
        url = job.log_url.replace("{line}", str(diagnosis.line)).replace("{step_line}", str(diagnosis.step_line or 1))
        link = inert.link("log", url, self._report.pull.url)
        return link if link != "log" else ""

    def sentence(self, sentence: Sentence) -> str:
        return written(sentence, self._name).strip()

    def _name(self, name: Name) -> str:
        # A link leaves a line on the issue's timeline, which is wanted only for a known issue of this repository.
        issue = f"{self._report.repository.url}/issues/{name.text[1:]}" if re.fullmatch(r"#\d+", name.text) else None
        return inert.link(inert.code(name.text, 200), name.url, issue or self._report.pull.url)
