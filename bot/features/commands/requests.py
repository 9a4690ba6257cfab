"""People's requests on one pull request: who may ask, the answers, and the label with which some ask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.ci.protocol import Commit
from bot.features.commands.parsing import USAGES, Access, Verb
from bot.features.commands.policy import Request, RequestState, admit
from bot.features.merge_check.policy import Override
from bot.features.retest import queries as retests
from bot.features.writes import best_effort, own_comments
from bot.model import Pull
from bot.services import Services
from bot.store import pulls

OPEN = (RequestState.NEW, RequestState.WAITING)
GRANTED = (RequestState.WAITING, RequestState.DONE, RequestState.UNDER_WAY)
REACTIONS = {**dict.fromkeys(GRANTED, "+1"), RequestState.DENIED: "-1"}


class Requests:
    def __init__(
        self, services: Services, commit: Commit, pull: Pull, record: pulls.PullRecord, stored: Sequence[Request]
    ) -> None:
        self._services = services
        self._api, self._config, self._pull = commit.api, commit.config, pull
        self._key = commit.api.repository.id, pull.number
        self._all = {request.id: request for request in stored}
        self._owned_label = record.label
        self._label_added = record.label_added
        self._has_label = self._config.retest_label.lower() in pull.labels

    @property
    def retests(self) -> list[Request]:
        """Those for the head commit."""
        return [each for each in self._all.values() if each.sha == self._pull.sha and each.verb is Verb.RETEST]

    @property
    def commands(self) -> list[Request]:
        """The others for the head commit."""
        return [each for each in self._all.values() if each.sha == self._pull.sha and each.verb is not Verb.RETEST]

    @property
    def override(self) -> Override | None:
        granted = [each for each in self.commands if each.verb is Verb.OVERRIDE and each.state is RequestState.DONE]
        return Override(granted[-1].actor, granted[-1].scopes[0]) if granted else None

    @property
    def any_open(self) -> bool:
        return any(request.state in OPEN for request in self._all.values())

    async def review(self) -> None:
        """Accept or refuse the new requests, and let those lapse that no longer apply."""
        is_withdrawn = self._label_added and not self._has_label  # a person took the label off
        for request in list(self._all.values()):
            has_lapsed = self._is_stale(request) or (is_withdrawn and request.verb is Verb.RETEST)
            if request.state is RequestState.WAITING and has_lapsed:
                await self.save(replace(request, state=RequestState.LAPSED))
        for request in list(self._all.values()):
            if request.state is RequestState.NEW:
                request = await self._api.optional(self._consider(request), request)
                if is_withdrawn and request.state is RequestState.WAITING:  # the removal was about earlier ones
                    await self._own(None, added=False)
                await self.save(request)

    async def advance(self, states: Mapping[str, RequestState]) -> None:
        for request_id, state in states.items():
            await self.save(replace(self._all[request_id], state=state))

    async def answer(self, *, ended_only: bool = False) -> None:
        for request in list(self._all.values()):
            is_open = request.state is RequestState.WAITING and (ended_only or request.verb is not Verb.RETEST)
            if request.answered or is_open or request.state is RequestState.NEW:
                continue
            if request.reply:
                with best_effort("reply"):
                    await self._reply(request, request.reply)
            if request.comment_id:
                with best_effort("reaction"):
                    await self._api.react(request.comment_id, REACTIONS.get(request.state, "confused"))
            await self.save(replace(request, answered=True))

    async def drop(self) -> None:
        """End a dry run's requests, so that none is carried out once the bot may write."""
        for request in list(self._all.values()):
            state = RequestState.LAPSED if request.state in OPEN else request.state
            await self.save(replace(request, state=state, answered=True))
        await self._own(None, added=False)

    async def clear_label(self) -> None:
        """Once no retest waits. A label that the bot does not own is a request whose event is still to come."""
        is_waiting = any(each.state in OPEN for each in self.retests)
        if (label := self._owned_label) and not is_waiting:
            if self._has_label or label.lower() in self._pull.labels:
                await self._own(label, added=False)
                with best_effort("label"):
                    await self._api.remove_label(self._pull.number, label)
            await self._own(None, added=False)

    async def _consider(self, request: Request) -> Request:
        if request.label:
            if not await self._is_live_label(request):
                return replace(request, state=RequestState.DENIED)
            await self._own(request.label, added=True)
        elif request.comment_id:
            is_before_push = self._pull.pushed and request.created < self._pull.pushed
            request = replace(request, sha=None if is_before_push else request.sha or self._pull.sha)
        spent = sum(each.budgeted and each.state in (RequestState.WAITING, RequestState.DONE) for each in self.retests)
        request = admit(request, await self._access(request), spent=spent, config=self._config)
        is_late = request.state is not RequestState.DENIED and self._is_stale(request)
        return replace(request, state=RequestState.LAPSED) if is_late else request

    async def _access(self, request: Request) -> Access:
        """As much of it as the request could use."""
        needed = USAGES[request.verb].access
        if needed is Access.ANYONE:
            return needed
        has_access = self._api.may_write if needed is Access.WRITE else self._api.may_triage
        if await has_access(request.actor):
            return max(needed, Access.TRIAGE)
        if request.label and request.actor.endswith("[bot]"):  # it could start a loop, so it gets a budget too
            return Access.AUTHOR
        return Access.AUTHOR if request.actor == self._pull.author else Access.ANYONE

    async def _reply(self, request: Request, text: str) -> None:
        """Anyone may ask for help, so a pull request gets it once."""
        marker = f"<!-- ci-triage reply to {request.verb if request.verb is Verb.HELP else request.id} -->"
        if not await own_comments(self._services, self._api, self._pull.number, marker):
            await self._api.create_comment(self._pull.number, f"{marker}\n\n{text}")

    async def _is_live_label(self, request: Request) -> bool:
        is_retest = (request.label or "").lower() == self._config.retest_label.lower()
        if self._config.external_retest or not (is_retest and self._has_label):
            return False
        return not request.actor.endswith("[bot]") or request.actor != await self._services.author.login()

    def _is_stale(self, request: Request) -> bool:
        return not self._pull.is_open or request.sha != self._pull.sha

    async def save(self, request: Request) -> None:
        if request != self._all[request.id]:
            await self._services.database.run(retests.save_requests, self._key, [request])
            self._all[request.id] = request

    async def _own(self, label: str | None, *, added: bool) -> None:
        await self._services.database.run(pulls.update, self._key, label=label, label_added=added)
        self._owned_label, self._label_added = label, added
