"""Sends a message through Apprise. A receiver's URL is a secret, so it is in no error and no log."""

import logging

import apprise

from gate.config.settings import Receiver
from gate.notify.messages import Notification
from registry.errors import InputError, UnavailableError

logging.getLogger("apprise").disabled = True  # Its log quotes URLs and replies.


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

    def send(self, message: Notification) -> None:
        kind = apprise.NotifyType.FAILURE if message.route == "page" else apprise.NotifyType.INFO
        if not self._apprise.notify(message.body, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
            raise UnavailableError(
                f"The receiver {self._name} did not take a notification. The gate keeps it until it does."
            )
