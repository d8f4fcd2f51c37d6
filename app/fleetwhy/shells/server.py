"""The embedded services behind an HTTP server."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import uvicorn
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from fleetwhy.shells.embedded import Embedded
from fleetwhy.shells.following import site_following
from fleetwhy_explainer.notify.metrics import publish_notification_metrics
from fleetwhy_explainer.notify.receivers import receivers
from fleetwhy_explainer.web import Site, create_app
from fleetwhy_runtime.settings import ServerSettings
from fleetwhy_runtime.store.database import make_folder, open_folder
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import quote


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 0
    """0 takes a free one."""
    names: tuple[str, ...] = ()
    """Those under which others reach it, for instance through a proxy."""
    certificate: Path | None = None
    key: Path | None = None

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def needs_tokens(self) -> bool:
        """A proxy brings other people's requests to loopback."""
        return bool(self.names) or not self.is_loopback

    @property
    def hosts(self) -> set[str] | None:
        """Where tokens guard every route and no name is given, any will do."""
        if not self.is_loopback and not self.names:
            return None
        return {name.lower() for name in ("localhost", "127.0.0.1", "::1", self.host, *self.names)}


@contextmanager
def running(
    project: Project,
    folder: Path,
    address: Address,
    clock: Callable[[], float] = time.time,
    rests: Mapping[str, float] = {},
) -> Iterator[str]:
    """Serve until the block ends. Gives the URL. `rests` is for `Embedded.working`."""
    receivers(ServerSettings.read())  # a mistyped URL is refused now, not at the first incident
    with ExitStack() as stack:
        stack.enter_context(alone_in(folder))
        listener = stack.enter_context(listen(address))
        database = stack.enter_context(open_folder(folder))
        # The stages' matrices are small: more threads would only wait for each other.
        stack.enter_context(threadpool_limits(1))
        services = Embedded(project, database, clock)
        site = Site(project, database, clock, services.accept, services.trouble, address.needs_tokens, address.hosts)
        publish_notification_metrics(site.registry)
        stack.enter_context(services.working(rests))
        yield stack.enter_context(answering(site, address, listener))


@contextmanager
def answering(site: Site, address: Address, listener: socket.socket) -> Iterator[str]:
    """The pages and the API, until the block ends. Gives the URL."""
    server = uvicorn.Server(_configure(site, address))
    thread = Thread(target=server.run, args=[[listener]], name="fleetwhy-http")
    host = f"[{address.host}]" if ":" in address.host else address.host
    url = f"http{'s' if address.certificate else ''}://{host}:{listener.getsockname()[1]}"
    with site_following(site):
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """The system takes the lock away from a process that dies, however it dies."""
    make_folder(folder)
    try:
        lock = FileLock(folder / "server.lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"{folder}: another server is running on this folder") from None
    with lock:
        yield


def listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {quote(address.host)}, port {address.port}: {error}") from None
    # asyncio does this only for sockets of its own. Without it, an answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configure(site: Site, address: Address) -> uvicorn.Config:
    if address.key and not address.certificate:
        raise InputError("--tls-key needs --tls-cert")
    config = uvicorn.Config(
        create_app(site),
        http="h11",  # httptools loses the bodies that Java's HttpClient posts
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=10,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key and str(address.key),
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(
            f"{address.certificate}: cannot be used as a certificate with its key, in PEM: {error}"
        ) from None
    return config
