"""This models GitHub's releases API as it is documented, and takes the faults of `proxy.py`.

- A listing is newest first, 30 to a page or up to 100, with a Link header and an ETag.
- Past the first thousand releases a page is refused with 422, though the Link leads there.
- A token sees drafts in a listing, but nobody finds one by its tag.
- An asset is JSON unless application/octet-stream is accepted. Then it redirects to another host.
- A request costs one of the hourly limit, unless it has a token and gets a 304.
- Past the limit the answer is 403, with X-RateLimit-Remaining 0 and the time of the reset.
"""

import hashlib
import itertools
import json
import time

from aiohttp import web

from tests.support.servers.files import Call
from tests.support.servers.proxy import Faults

ROOT = "/api/v3/repos/scs/stacks/releases"
TOKEN = "a-token-of-the-test"


class GitHub(Faults):
    def __init__(self, storage):
        super().__init__(None)
        self.storage = storage
        self.releases = []
        self.is_private = False
        self.remaining = 5000
        self.reset = 0
        self._ids = itertools.count(1)

    @property
    def flags(self):
        names = {"git_org_name": "scs", "git_repository_name": "stacks"}
        return {"local": False, "github_api_url": f"{self.url}/api/v3", **names}

    def publish(self, tag, files=None, *, draft=False):
        assets = []
        for name, data in (files or {}).items():
            id_, digest = next(self._ids), f"sha256:{hashlib.sha256(data).hexdigest()}"
            self.storage.put(id_, data)
            assets.append(
                {"id": id_, "name": name, "size": len(data), "state": "uploaded", "digest": digest}
            )
        self.releases.insert(0, {"tag_name": tag, "draft": draft, "assets": assets})
        return {asset["name"]: asset for asset in assets}

    async def _handle(self, request):
        async def forward():
            login = request.headers.get("Authorization")
            if login not in (None, f"Bearer {TOKEN}"):
                return web.json_response({"message": "Bad credentials"}, status=401)
            if not self.remaining and time.time() < self.reset:
                limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(self.reset)}
                return web.json_response({"message": "rate limit"}, status=403, headers=limit)
            reply = self._route(request, login) if login or not self.is_private else None
            if reply is None:
                reply = web.json_response({"message": "Not Found"}, status=404)
            self.remaining -= not (login and reply.status == 304)
            return reply

        return await self._answer(request, Call(request.path_qs, dict(request.headers)), forward)

    def _route(self, request, login):
        published = [release for release in self.releases if not release["draft"]]
        match request.path.removeprefix(ROOT).split("/"):
            case [""]:
                return self._list(request, self.releases if login else published)
            case ["", "tags", tag]:
                return next((web.json_response(r) for r in published if r["tag_name"] == tag), None)
            case ["", "assets", id_] if request.headers["Accept"] == "application/octet-stream":
                location = f"{self.storage.url}/{id_}?signature=hush"
                return web.Response(status=302, headers={"Location": location})
            case ["", "assets", id_]:
                return web.json_response({"id": int(id_)})
        return None

    def _list(self, request, releases):
        size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        if (page - 1) * size >= 1000:
            return web.json_response({"message": "past the last result"}, status=422)
        body = json.dumps(releases[(page - 1) * size : page * size])
        headers = {"ETag": f'W/"{hashlib.sha256(body.encode()).hexdigest()}"'}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        if page * size < len(releases):
            headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
        return web.json_response(text=body, headers=headers)
