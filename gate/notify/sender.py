"""Sends a message through Apprise. A receiver's URL is a secret, so it is in no error and no log."""

import logging

import apprise

from gate.config.settings import Receiver
from gate.notify.messages import Message
from registry.errors import InputError, UnavailableError

_TYPES = {
    "page": apprise.NotifyType.FAILURE,
    "channel": apprise.NotifyType.INFO,
    "digest": apprise.NotifyType.INFO,
}

logging.getLogger("apprise").disabled = True  # It quotes addresses and replies.


class Sender:
    def __init__(self, name: str, receiver: Receiver) -> None:
        self._name = name
        # Without both of these, Apprise sends from a pool of threads that the process waits for as it exits.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, app_id="Driftgate")
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(receiver.url.get_secret_value()) or len(self._apprise) != 1:
            raise InputError(
                f"notify.{name}.url: expected one Apprise URL, such as slack://TOKEN/CHANNEL or json://HOST/PATH."
            )

    def send(self, message: Message) -> None:
        kind, text = _TYPES[message.route], apprise.NotifyFormat.TEXT
        if not self._apprise.notify(message.body, message.title, kind, body_format=text):
            raise UnavailableError(
                f"The receiver {self._name} did not take a notification. The gate keeps it until it does."
            )
