# mypy: disable-error-code="import-not-found"
"""This module makes oslo.messaging's in-memory driver wait for messages, and not poll for them."""

import threading
from typing import Any

from oslo_messaging._drivers import base
from oslo_messaging._drivers.impl_fake import FakeExchange, FakeIncomingMessage, FakeListener

_delivered = threading.Condition()
_deliver = FakeExchange.deliver_message


def deliver_at_once() -> None:
    """Wake the listeners when a message is sent. Otherwise each looks 20 times a second."""
    FakeExchange.deliver_message = _deliver_and_notify
    FakeListener.poll = base.batch_poll_helper(_wait_for_message)


def _deliver_and_notify(*arguments: object, **options: object) -> None:
    with _delivered:
        _deliver(*arguments, **options)
        _delivered.notify_all()


def _wait_for_message(listener: Any, timeout: float | None = None) -> object:
    # This ignores a request to stop listening, as the services are only ever ended by a signal.
    with _delivered:
        return _delivered.wait_for(lambda: _take_message(listener), timeout)


def _take_message(listener: Any) -> object:
    for target in listener._targets:
        exchange = listener._exchange_manager.get_exchange(target.exchange)
        context, message, replies, requeue = exchange.poll(target, listener._pool)
        if message is not None:
            return FakeIncomingMessage(context, message, replies, requeue)
    return None
