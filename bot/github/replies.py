"""GitHub's replies, kept by ETag. gidgethub's own cache holds parsed JSON, whose size can't be bounded."""

import json
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from cachetools import LRUCache

PAGE = 100
CACHE_BYTES = 4 << 20  # packed, which holds about twenty times as much JSON
ENTRY_BYTES = 1000  # besides its body
KEPT_HEADERS = ("etag", "link", "content-type")


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class ReplyCache:
    def __init__(self, size: int = CACHE_BYTES) -> None:
        self._packed: LRUCache[Hashable, Reply] = LRUCache(size, getsizeof=lambda reply: len(reply.body) + ENTRY_BYTES)

    def get(self, key: Hashable) -> Reply | None:
        packed = self._packed.get(key)
        return packed and replace(packed, body=zlib.decompress(packed.body))

    def keep(self, key: Hashable, reply: Reply) -> None:
        if len(reply.body) < self._packed.maxsize // 2 and _is_cacheable(reply):
            headers = {name: reply.headers[name] for name in KEPT_HEADERS if name in reply.headers}
            self._packed[key] = Reply(reply.status, headers, zlib.compress(reply.body, 1))


def _is_cacheable(reply: Reply) -> bool:
    """A last page that is full keeps its ETag when a next page appears, so a 304 would hide that page."""
    is_last_page = reply.body.lstrip().startswith(b"[") and 'rel="next"' not in reply.headers.get("link", "")
    return "etag" in reply.headers and not (is_last_page and len(json.loads(reply.body)) >= PAGE)
