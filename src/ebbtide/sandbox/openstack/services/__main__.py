"""This module runs one of OpenStack's services.

Its arguments are PROGRAM DATA CONFIGURATION [SOCKET]. It serves on the socket, which is an
inherited file descriptor. Without a socket, it creates the program's database and exits.
"""

import gc
import os
import socket
import sys
import traceback

import setproctitle
from cheroot import wsgi

from . import applications, databases, loopback, sqlite


class InheritedSocketServer(wsgi.Server):
    """This WSGI server accepts connections on a socket that is already listening."""

    # Keep-alive is off, as an idle connection could be closed just as a client sends on it.
    keep_alive_conn_limit = 0

    def __init__(self, listener: socket.socket, application: object) -> None:
        # The services call each other back, so a shortage of threads would be a deadlock.
        options = {"numthreads": 64, "request_queue_size": 1024, "timeout": 300}
        super().__init__(listener.getsockname(), application, **options)
        self._listener = listener

    def bind(self, *_: object) -> socket.socket:
        self.socket = self._listener
        return self.socket


def main(program: str, data: str, configuration: str, descriptor: str = "") -> None:
    os.chdir(data)
    loopback.confine()
    # Neutron would rewrite the command line, by which `sandbox down` recognises the process.
    setproctitle.getproctitle = lambda: program
    setproctitle.setproctitle = lambda title: None
    sys.argv = [program, "--config-file", configuration]
    if not descriptor:
        databases.create(program)
        return
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    sqlite.configure(program)
    # What a service imports is never freed, and scanning it for garbage would take seconds.
    gc.disable()
    application = applications.load(program)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    InheritedSocketServer(listener, application).start()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        # The workers' threads would keep a failed service alive.
        os._exit(1)
