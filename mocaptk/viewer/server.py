"""Starts and stops viser's server, which by itself is chatty and takes any port that is free."""

import errno
import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import rich
import viser

from mocaptk import progress
from mocaptk.errors import InputError

_FIRST_PORT = 8080


class _Server(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any page could otherwise ask viser to publish the scene through its makers' tunnel."""


@contextmanager
def listening(host: str = "127.0.0.1", port: int | None = 0) -> Iterator[viser.ViserServer]:
    """With no `port`, it takes the first free one from 8080. With 0, the system chooses."""
    address = _free_address(host, port or 0)
    if not ipaddress.ip_address(address).is_loopback:
        progress.say(
            f"warning: Anyone who can reach {address} can see and control this page, which has no "
            "password. An SSH tunnel to the default --host is safer."
        )
    console = rich.get_console()  # viser prints to stdout, whatever `verbose` says
    was_quiet, console.quiet = console.quiet, True
    try:
        server = _Server(address, _FIRST_PORT if port is None else port, verbose=False)
        try:
            yield server
        finally:
            server.stop()
    finally:
        console.quiet = was_quiet


def _free_address(host: str, port: int) -> str:
    """Viser would move on from a busy port, and wait for ever on a host that is not this one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return str(probe.getsockname()[0])
    except (OSError, TypeError) as error:  # a TypeError is for a name that cannot be encoded
        code = getattr(error, "errno", None)
        if code in (errno.EADDRINUSE, errno.EACCES):
            cause = "is in use, perhaps by another viewer"
            cause = cause if code == errno.EADDRINUSE else "is reserved for the system"
            raise InputError(f"Port {port} {cause}. Give another --port, or none.") from None
        raise InputError(
            f"{host!r} is not an address of this machine. Correct --host, or leave it out."
        ) from None
