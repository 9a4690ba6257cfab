"""Tells maintainers of incidents: an issue for each, and a message at each end.

The task runs once at a time across all replicas, and stores what it is about to send, so nothing is sent twice.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any

from bot.config import Config, revive
from bot.features.incidents import chat, queries, wording
from bot.features.incidents.policy import Incident
from bot.features.incidents.review import review_incidents
from bot.github.errors import RateLimited, Rejected, Unreachable
from bot.github.payloads import Issue
from bot.github.repository import RepositoryAPI
from bot.logs import log
from bot.services import Services
from bot.store import Connection, Followup, repositories

REVIEW_COST, EDIT_COST = 5, 60  # seconds, as for a pull request
RETRY = timedelta(minutes=1)


async def keep_incidents(services: Services, api: RepositoryAPI) -> Followup:
    now = datetime.now(UTC)

    def review(connection: Connection) -> tuple[Config, list[Incident], datetime | None]:
        config = revive(repositories.config(connection, api.repository.id).text) or Config()
        return config, *review_incidents(connection, api.repository, config, now)

    config, found, again_at = await services.database.run(review)
    publishers = [_IncidentPublisher(services, api, each) for each in found]
    for publisher in publishers:
        if services.settings.dry_run:
            await publisher.log_dry_run()
        else:
            await publisher.publish(config)
    retries = [now + each.retry_in for each in publishers if each.retry_in]
    return Followup.at(again_at, *retries, cost=REVIEW_COST + EDIT_COST * any(each.has_edited for each in publishers))


class _IncidentPublisher:
    def __init__(self, services: Services, api: RepositoryAPI, incident: Incident) -> None:
        self._services, self._api, self._incident = services, api, incident
        self.retry_in: timedelta | None = None
        self.has_edited = False

    async def log_dry_run(self) -> None:
        if self._incident.ended:
            await self._save(announced=self._incident.state)
        elif (key := ("dry run", self._incident.id)) not in self._services.recent:
            self._services.recent[key] = True
            log.info("dry run", incident=wording.issue_title(self._incident))

    async def publish(self, config: Config) -> None:
        """The message does not depend on GitHub, which may be what is down."""
        incident = self._incident
        # An issue that is there is seen to its end, even if the setting has been turned off since.
        if incident.issue_tried or (config.alert_issues and not incident.ended):
            try:
                await self._keep_issue(may_create=config.alert_issues and not incident.ended)
            except (RateLimited, Unreachable) as error:
                self.retry_in = timedelta(seconds=error.seconds) if isinstance(error, RateLimited) else RETRY
        if incident.announced == incident.state:
            return
        if url := self._services.settings.alert_webhook_url:
            await self._announce(url.get_secret_value())
        elif incident.ended:
            await self._save(announced=incident.state)

    async def _keep_issue(self, *, may_create: bool) -> None:
        incident, api = self._incident, self._api
        digest = sha256(ascii((incident.description, incident.ended, incident.has_relapsed)).encode()).hexdigest()
        if digest == incident.issue_digest:
            return
        title, body = wording.issue_title(incident), wording.issue_body(await self._with_all_commits(), api.repository)
        try:
            if issue := await self._find_issue():
                await self._edit(issue, body)
            elif may_create and not incident.issue:  # one that a person has deleted stays deleted
                await self._save(issue_tried=True)
                issue = await api.create_issue(title, body)
            number = issue.number if issue else incident.issue
            await self._save(issue=number, issue_digest=digest, issue_closed=bool(incident.ended))
        except Rejected as error:  # as where issues are turned off
            log.warning("the incident's issue can't be written", reason=error)
            await self._save(issue_digest=digest)

    async def _find_issue(self) -> Issue | None:
        incident = self._incident
        if incident.issue:
            return await self._api.issue(incident.issue)
        if not incident.issue_tried:
            return None
        # Its creation was cut short. Anyone can copy its marker, so its author counts too.
        login, marker = await self._services.author.login(), wording.issue_marker(incident)
        found = await self._api.issues(creator=login, state="all")
        return next((each for each in found if each.author == login and each.body.startswith(marker)), None)

    async def _edit(self, issue: Issue, body: str) -> None:
        """What a person has written or removed is left alone, and so is an issue that one has closed."""
        incident, fields = self._incident, {}
        if wording.is_as_written(incident, issue.body) and issue.body != body:
            fields = {"body": body}
        if bool(incident.ended) != incident.issue_closed:
            fields["state"] = "closed" if incident.ended else "open"
        if fields:
            await self._api.edit_issue(issue.number, **fields)
            self.has_edited = "state" not in fields

    async def _with_all_commits(self) -> Incident:
        """The history knows only those that CI ran on, and a push can bring several."""
        incident, suspects = self._incident, self._incident.description.suspects
        if suspects and suspects.last_pass and suspects.commits:
            span = suspects.last_pass, suspects.first_failure
            with suppress(Rejected, RateLimited, Unreachable):
                key = "commits", self._api.repository.id, *span
                commits = await self._services.cached(key, lambda: self._api.commits_between(*span))
                suspects = replace(suspects, commits=tuple(reversed(commits)) or suspects.commits)
        return replace(incident, description=replace(incident.description, suspects=suspects))

    async def _announce(self, url: str) -> None:
        """It is stored as sent beforehand, since a chat server can't be asked what it has got."""
        before = self._incident.announced
        message = wording.message(await self._with_all_commits(), self._api.repository)
        await self._save(announced=self._incident.state)
        if not await chat.send(url, message):
            await self._save(announced=before)
            self.retry_in = RETRY

    async def _save(self, **changes: Any) -> None:
        self._incident = replace(self._incident, **changes)
        await self._services.database.run(queries.save, self._api.repository.id, [self._incident])
