"""This module sends requests to OpenStack, and returns the replies as plain JSON.

openstacksdk blocks, so it runs in a bounded pool of threads that no single cloud can fill.
"""

import asyncio
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit
from weakref import WeakValueDictionary, finalize

import requests
from keystoneauth1 import exceptions, identity
from keystoneauth1.session import Session
from openstack.connection import Connection
from openstack.exceptions import SDKException
from prometheus_client import CollectorRegistry, Counter, Histogram

from ebbtide import __version__
from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.openstack.errors import BadLogin, OpenStackError, Unavailable
from ebbtide.reconcilers.clients.openstack.logins import Login
from ebbtide.reconcilers.clients.openstack.settings import OpenStackClientSettings
from ebbtide.reconcilers.clients.openstack.transport import guarded_session
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.backoff import retry_after
from ebbtide.watchers.resources import Json

THREADS = 64
#: For this limit, a cloud is identified by the host of its Keystone.
THREADS_FOR_A_CLOUD = 8
MOST_LOGINS = 128
MOST_PAGES = 100
MOST_REDIRECTS = 3
CHUNK = 2**20

#: These are pinned because the SDK would take the newest, and replies differ between versions.
MICROVERSIONS = {"compute": "2.67", "block-storage": "3.50"}

T = TypeVar("T")


class Clouds:
    """This holds the threads, the metrics and the recent logins that all areas share."""

    def __init__(
        self, *, hosts: Collection[str], timeout: float, registry: CollectorRegistry | None
    ) -> None:
        self.hosts = hosts
        self.timeout = timeout
        self.threads = ThreadPoolExecutor(THREADS, thread_name_prefix="openstack")
        self._logins: OrderedDict[Login, Cloud] = OrderedDict()
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.requests = Counter(
            "ebbtide_openstack_requests_total",
            "This counts requests to OpenStack. The result is OK or the kind of error.",
            ["service", "method", "result"],
            registry=registry,
        )
        self.duration = Histogram(
            "ebbtide_openstack_request_duration_seconds",
            "This measures how long a request to OpenStack takes, with its wait for a thread.",
            ["service"],
            buckets=(0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
            registry=registry,
        )

    @classmethod
    def of(cls, manager: ManagerContext, settings: OpenStackClientSettings) -> "Clouds":
        """Return the process's one instance, which is closed when the process stops."""

        def make() -> Clouds:
            hosts, timeout = settings.openstack_hosts, settings.openstack_timeout
            clouds = cls(hosts=hosts, timeout=timeout, registry=manager.registry)
            manager.exit_stack.callback(clouds.close)
            return clouds

        return manager.shared(cls, make)

    def open(self, login: Login) -> "Cloud":
        """Return the client for a login. Only an equal login reuses a token."""
        if login not in self._logins:
            slots = self._slots.setdefault(login.host, asyncio.Semaphore(THREADS_FOR_A_CLOUD))
            self._logins[login] = Cloud(self, login, slots)
            if len(self._logins) > MOST_LOGINS:
                self._logins.popitem(last=False)
        self._logins.move_to_end(login)
        return self._logins[login]

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self._logins.clear()


class Cloud:
    """This sends requests to one project, through one login."""

    def __init__(self, clouds: Clouds, login: Login, slots: asyncio.Semaphore) -> None:
        self._clouds = clouds
        self._login = login
        self._slots = slots
        auth: dict[str, Any] = dict(login.auth)
        plugin = identity.v3.Password if "password" in auth else identity.v3.ApplicationCredential
        self._auth = plugin(auth_url=login.auth_url, **auth)
        #: A Connection is not safe to share, so each is used by one thread at a time.
        self._idle: list[Connection] = []
        # The SDK keeps a Connection until it is closed, so all are closed when the last user goes.
        self._cleanup = ExitStack()
        finalize(self, self._cleanup.close)
        self._verify: bool | str = login.verify
        if login.verify and login.cacert:
            bundle = self._cleanup.enter_context(tempfile.NamedTemporaryFile("w"))  # noqa: SIM115
            print(login.cacert, file=bundle, flush=True)
            self._verify = bundle.name

    @property
    def location(self) -> tuple[str, str | None]:
        """Return the Keystone and the region, which all logins to one project have in common."""
        return self._login.auth_url, self._login.region

    async def offers(self, service: str) -> bool:
        """Return whether the catalog has this service for the login's region and interface."""

        def look(sdk: Connection) -> bool:
            try:
                self._check_catalog(sdk, service)
            except BadLogin:
                return False
            return True

        return await self._run("identity", "POST", look, count=False)

    async def project(self) -> str:
        """Return the project's ID. This logs in first, unless the token is still valid."""
        found = await self._run(
            "identity", "POST", lambda sdk: sdk.session.get_project_id(), count=False
        )
        if not found:
            raise BadLogin("the login has no project")
        return str(found)

    async def request(
        self,
        service: str,
        method: str,
        path: str,
        body: Json | Sequence[Json] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        microversion: str | None = None,
    ) -> Json:
        """Send one request, and return the decoded reply or raise an `OpenStackError`."""

        def send(sdk: Connection) -> Json:
            is_patch = (service, method) == ("image", "PATCH")
            response = self._send(
                sdk,
                service,
                method,
                path,
                {"Content-Type": "application/openstack-images-v2.1-json-patch"}
                if is_patch
                else {},
                json=body,
                params=query,
                microversion=microversion or MICROVERSIONS.get(service),
            )
            reply = _decoded(response)
            if method == "GET" and not reply:
                raise Unavailable(f"the answer was not that of OpenStack's {service}")
            return reply

        return await self._run(service, method, send)

    async def upload(self, image: str, file: Path) -> None:
        """Upload an image's data to Glance."""
        abort = threading.Event()

        def send(sdk: Connection) -> None:
            headers = {
                "Content-Type": "application/octet-stream",
                "X-OpenStack-Image-Size": str(file.stat().st_size),
            }
            # The data goes in chunks, so that no server takes a broken connection for its end.
            # Chunks cannot be read twice, so a second try with a new token would send nothing.
            with file.open("rb") as stream:
                data = _until(abort, iter(partial(stream.read, CHUNK), b""))
                path = f"/images/{image}/file"
                self._send(sdk, "image", "PUT", path, headers, data=data, allow_reauth=False)

        await self._run("image", "PUT", send, abort=abort)

    async def download(self, image: str, consume: Callable[[bytes], None]) -> None:
        """Download an image's data, and call `consume` with each chunk in another thread."""
        abort = threading.Event()

        def receive(sdk: Connection) -> None:
            path = f"/images/{image}/file"
            with self._send(sdk, "image", "GET", path, {}, stream=True) as response:
                for chunk in _until(abort, response.iter_content(CHUNK)):
                    consume(chunk)

        await self._run("image", "GET", receive, abort=abort)

    async def list(self, service: str, path: str, field: str, **query: Any) -> list[Json]:
        """Return the items of every page, or raise an error.

        A part of a list is never returned, because the rest would be taken for missing resources.
        """
        found: list[Json] = []
        for _ in range(MOST_PAGES):
            page = await self.request(service, "GET", path, query=query)
            if not isinstance(page.get(field), list):
                raise Unavailable(f"the answer was not that of OpenStack's {service}")
            found += page[field]
            # Cinder's list of volume types has its links under the singular name.
            linked = page.get(f"{field}_links") or page.get(f"{field.removesuffix('s')}_links", ())
            links = [link["href"] for link in linked if link["rel"] == "next"]
            if not (page[field] and (following := page.get("next") or next(iter(links), None))):
                return found
            # Only the link's marker is used. Behind a proxy a link often has the wrong host,
            # Glance's keeps just one of several tags, and Octavia's may say limit=None.
            query["marker"] = parse_qs(urlsplit(following).query).get("marker")
        raise Unavailable(f"{service} has more than {MOST_PAGES} pages of {field}")

    async def _run(
        self,
        service: str,
        method: str,
        work: Callable[[Connection], T],
        *,
        count: bool = True,
        abort: threading.Event | None = None,
    ) -> T:
        """Run the work in a thread once the cloud has a free slot, and count it in the metrics."""
        started, result = time.monotonic(), "OK"
        try:
            async with self._slots:
                running = asyncio.wrap_future(self._clouds.threads.submit(self._in_thread, work))
                try:
                    return await asyncio.shield(running)
                except asyncio.CancelledError:
                    if abort:
                        abort.set()
                    # A thread cannot be stopped, and no later request may overtake its write.
                    await asyncio.gather(running, return_exceptions=True)
                    raise
        except OpenStackError as error:
            result = type(error).__name__
            raise
        finally:
            if count or result != "OK":
                self._clouds.requests.labels(service, method, result).inc()
                self._clouds.duration.labels(service).observe(time.monotonic() - started)

    def _in_thread(self, work: Callable[[Connection], T]) -> T:
        """Run the work on an idle connection, and translate the SDK's errors."""
        try:
            sdk = self._idle.pop()
        except IndexError:
            sdk = self._connect()
        host = self._login.host
        try:
            return work(sdk)
        except exceptions.SSLError:
            raise BadLogin(
                f"TLS failed with the cloud at {host}: it needs its CA in cacert, or speaks http"
            ) from None
        except (exceptions.Unauthorized, exceptions.BadRequest, exceptions.Forbidden):
            raise BadLogin(f"Keystone at {host} refused the credentials") from None
        except exceptions.MissingAuthMethods:
            raise BadLogin(
                f"Keystone at {host} wants a second factor: use an application credential"
            ) from None
        except (exceptions.NotFound, exceptions.MethodNotAllowed):
            raise BadLogin(f"auth_url leads to no Keystone at {host}") from None
        except (
            exceptions.ClientException,
            SDKException,
            requests.RequestException,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            # Their messages quote replies, which may be any server's.
            message = f"the cloud at {host} did not answer ({type(error).__name__})"
            headers = getattr(getattr(error, "response", None), "headers", {})
            raise Unavailable(message, retry_after=retry_after(headers)) from None
        finally:
            self._idle.append(sdk)

    def _send(
        self,
        sdk: Connection,
        service: str,
        method: str,
        path: str,
        headers: Mapping[str, str],
        **options: Any,
    ) -> requests.Response:
        self._check_catalog(sdk, service)
        response: requests.Response = getattr(sdk, service.replace("-", "_")).request(
            path,
            method,
            headers={"Accept": "application/json", **headers},
            # A creation that is sent again would make a second resource.
            connect_retries=0,
            status_code_retries=0,
            log=False,
            **options,
        )
        if response.status_code >= 300:
            wait = retry_after(response.headers)
            raise errors.from_reply(
                service, response.status_code, _decoded(response), retry_after=wait
            )
        return response

    def _check_catalog(self, sdk: Connection, service: str) -> None:
        """Raise `BadLogin` if the catalog lacks a service, which the SDK reports as an outage."""
        catalog = self._auth.get_access(sdk.session).service_catalog
        interface = self._login.interface
        found = catalog.get_endpoint_data_list(service_type=service, interface=interface)
        regions = sorted({str(endpoint.region_name) for endpoint in found})
        if not regions:
            raise BadLogin(f"the cloud's catalog has no {interface} endpoint for {service}")
        if self._login.region not in (None, *regions):
            raise BadLogin(
                f"the region must be one of {', '.join(regions)}, not {self._login.region}"
            )

    def _connect(self) -> Connection:
        session = Session(
            auth=self._auth,
            session=guarded_session(self._clouds.hosts, self._clouds.timeout),
            verify=self._verify,
            redirect=MOST_REDIRECTS,
            app_name="ebbtide",
            app_version=__version__,
        )
        # Given a session, it reads neither OS_* variables nor the operator's own clouds.yaml.
        sdk = Connection(
            session=session, region_name=self._login.region, interface=self._login.interface
        )
        self._cleanup.callback(sdk.close)
        return sdk


def _decoded(response: requests.Response) -> Json:
    with suppress(ValueError):
        if isinstance(reply := response.json(), dict):
            return reply
    return {}


def _until(abort: threading.Event, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks, and raise `Unavailable` as soon as `abort` is set."""
    for chunk in chunks:
        if abort.is_set():
            raise Unavailable("the transfer was cancelled")
        yield chunk
