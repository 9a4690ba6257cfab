"""What every API call passes through: faults, credentials, limits, permissions, redirects and ETags."""

import hashlib
import json
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web

from .credentials import verify_jwt
from .downloads import hang_up
from .faults import Faults
from .issues import Pull
from .limits import WORKFLOW, Limits
from .refusals import Refusal, found
from .repositories import World
from .routes import ROUTES
from .routes.issues import CONVERSATION
from .routes.table import Request, Route

GRAPHQL = "/graphql"
UNKNOWN = Route("*", "/{path:.*}", "anyone", 404, lambda request: found(None))


class Call(NamedTuple):
    method: str
    path: str  # without the prefix and the query
    status: int
    installation: int | None


class Gateway:
    def __init__(self, world: World, faults: Faults, limits: Limits, calls: list[Call], prefix: str) -> None:
        self.world, self.faults, self.limits, self.calls, self.prefix = world, faults, limits, calls, prefix

    def routes(self) -> list[web.RouteDef]:
        return [web.route(r.method, self._root(r) + r.path, partial(self._serve, r)) for r in (*ROUTES, UNKNOWN)]

    def _root(self, route: Route) -> str:
        return self.prefix.removesuffix("/v3") if route.path == GRAPHQL else self.prefix

    async def _serve(self, route: Route, http: web.Request) -> web.Response:
        request = Request(self.world, http, await http.read(), status=route.status)
        method, path = http.method, http.path.removeprefix(self._root(route))
        token = http.headers.get("Authorization", "").partition(" ")[2]
        request.grant = self.world.tokens.grant(token)
        request.personal = token == self.world.user_token
        try:
            await self.faults.strike(method, path, after=False)
            response = self._answer(route, request, token)
            await self.faults.strike(method, path, after=True)
        except Refusal as refusal:
            response = _refuse(refusal)
        except ConnectionAbortedError:
            response = hang_up(http)
        if route.access != "jwt":
            for name, value in self.limits.charge(_payer(request), response.status != 304).items():
                response.headers.setdefault(name, value)
        self.calls.append(Call(method, path, response.status, request.installation))
        return response

    def _answer(self, route: Route, request: Request, token: str) -> web.Response:
        try:
            self._check_version(request.version)
            if route.access == "jwt":
                verify_jwt(token)
            else:
                self._admit(route, request, token)
            return _reply(request, route.handler(request))
        except Refusal as refusal:
            return _refuse(refusal)

    def _check_version(self, version: str) -> None:
        if version in self.world.retired_api_versions:
            raise Refusal(410, f"The API version {version} is no longer supported.")
        if version not in self.world.api_versions:
            reason = f'The version in the "X-GitHub-API-Version" request header, "{version}", is not supported.'
            raise Refusal(400, "Bad Request", errors=reason)

    def _admit(self, route: Route, request: Request, token: str) -> None:
        if token and not (request.personal or request.in_workflow or request.installation in self.world.installations):
            raise Refusal(401, "Bad credentials")
        self.limits.admit(_payer(request), write=route.method != "GET" and route.path != GRAPHQL)
        if route.access != "anyone":
            self._authorise(route, request, token)
            self._redirect_former_name(request)

    def _authorise(self, route: Route, request: Request, token: str) -> None:
        repo = request.repo
        if not request.sees(repo):
            raise Refusal(404, "Not Found")
        level = "read" if route.method == "GET" else "write"
        access = route.access
        if access == CONVERSATION:
            access = "pull_requests" if isinstance(request.issue, Pull) else "issues"
        if request.grant and request.installed_on(repo):
            allowed = (request.grant.permissions or self.world.permissions).get(access) in (level, "write")
        else:
            allowed = level == "read"
        if not allowed and not token:
            raise Refusal(401, "Requires authentication")
        if not allowed:
            caller = "personal access token" if request.personal else "integration"
            needed = {"X-Accepted-GitHub-Permissions": f"{access}={level}"}
            raise Refusal(403, f"Resource not accessible by {caller}", needed)

    def _redirect_former_name(self, request: Request) -> None:
        http, repo = request.http, request.repo
        name = f"{request['owner']}/{request['repo']}" if "owner" in http.match_info else repo.full_name
        if name.lower() != repo.full_name.lower():
            rest = http.raw_path.removeprefix(f"{self.prefix}/repos/{name}")
            url = f"{self.world.site.api}/repositories/{repo.id}{rest}"
            raise Refusal(301 if http.method == "GET" else 307, "Moved Permanently", {"Location": url}, url=url)


def _payer(request: Request) -> int | None:
    return WORKFLOW if request.in_workflow else request.installation


def _reply(request: Request, content: Any) -> web.Response:
    if content is None:
        return web.Response(status=request.status, headers=request.headers)
    raw = isinstance(content, bytes)
    body = content if raw else json.dumps(content, separators=(",", ":"), check_circular=False).encode()
    if request.http.method == "GET":
        tag = request.headers["ETag"] = f'W/"{hashlib.sha1(body, usedforsecurity=False).hexdigest()}"'
        if request.http.headers.get("If-None-Match") == tag:
            return web.Response(status=304, headers={"ETag": tag})
    kind = "application/vnd.github.raw+json" if raw else "application/json"
    return web.Response(status=request.status, body=body, headers=request.headers, content_type=kind, charset="utf-8")


def _refuse(refusal: Refusal) -> web.Response:
    return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
