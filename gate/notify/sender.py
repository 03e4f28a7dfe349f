"""Sends a message through Apprise. A receiver's URL is a secret, so it is in no error and no log."""

import logging
import re
from contextlib import suppress

import apprise
import httpx
from apprise.plugins.custom_form import NotifyForm
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.custom_xml import NotifyXML

from gate.config.settings import Receiver
from gate.notify.messages import Notification
from registry.errors import InputError, UnavailableError, is_outage
from registry.timeouts import CALL_SECONDS

log = logging.getLogger("driftgate")

_STATUS = re.compile(r"error=([45]\d\d)\b")
_SUSPECT_AFTER_FAILURES = 5
_SHORTEST_LINE = 60


def _only_the_status(record: logging.LogRecord) -> bool:
    """Filter Apprise's log, which quotes URLs and replies, but is the only place with the HTTP status."""
    found = _STATUS.search(record.getMessage())
    record.msg, record.args = found and found[0], ()
    return bool(found)


logging.getLogger("apprise").addFilter(_only_the_status)
logging.getLogger("apprise").propagate = False


class NotTaken(UnavailableError):
    """A receiver did not take a notification. `is_refusal` means that it blamed the request."""

    def __init__(self, receiver: str, status: int | None) -> None:
        answer = f" (HTTP {status})" if status else ""
        super().__init__(
            f"The receiver {receiver} did not take a notification{answer}. The gate keeps it until it does."
        )
        self.is_refusal = status is not None and not is_outage(status)


class Sender:
    def __init__(self, name: str, receiver: Receiver, call_seconds: float = CALL_SECONDS) -> None:
        self._name = name
        self._failures = 0
        url = receiver.url.get_secret_value()
        # Without both of these, Apprise sends from a pool of threads that the process waits for as it exits.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, app_id="Driftgate")
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise InputError(
                f"notify.{name}.url: expected one Apprise URL, such as slack://TOKEN/CHANNEL or json://HOST/PATH."
            )
        self._service = self._apprise[0]
        for parameter, attribute, default in (
            ("cto", "socket_connect_timeout", call_seconds),
            ("rto", "socket_read_timeout", call_seconds),
            ("overflow", "overflow_mode", apprise.OverflowMode.TRUNCATE),
        ):
            if not re.search(f"[?&]{parameter}=", url):
                setattr(self._service, attribute, default)

    def send(self, message: Notification) -> None:
        kind = apprise.NotifyType.FAILURE if message.route == "page" else apprise.NotifyType.INFO
        body = message.body
        if self._service.overflow_mode == apprise.OverflowMode.TRUNCATE:
            # Some services put the title, and a line break or markup, into the body.
            body = _shortened(body, self._service.body_maxlen - len(message.title) - 16)
        with self._apprise.notify(body, message.title, kind, body_format=apprise.NotifyFormat.TEXT) as result:
            if not result:
                statuses = [found[1] for each in result.logs() if (found := _STATUS.search(each.message))]
                raise NotTaken(self._name, int(statuses[-1]) if statuses else None)

    def reach(self) -> None:
        """Raise if a webhook's server does not answer. Other services cannot be tried without notifying."""
        service = self._service
        if not isinstance(service, NotifyJSON | NotifyForm | NotifyXML):
            return
        scheme, port = "https" if service.secure else "http", f":{service.port}" if service.port else ""
        origin = f"{scheme}://{service.host}{port}/"
        try:
            httpx.options(origin, verify=service.verify_certificate, timeout=service.socket_read_timeout)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"Its server did not answer ({type(error).__name__}). Check notify.{self._name}.url."
            ) from None

    def send_or_report(self, message: Notification, about: str) -> None:
        """Send a message. If the receiver refuses it but takes a short notice of that, the notice will do.

        A receiver that takes neither is down or set up wrongly, so this raises, and the message is kept.
        """
        try:
            self.send(message)
        except NotTaken as error:
            self._failures += 1
            if not error.is_refusal and self._failures < _SUSPECT_AFTER_FAILURES:
                raise
            notice = f"This receiver did not take the notification of {about}. Read it with: driftgate log"
            self.send(Notification("Driftgate: a notification was refused", notice, message.route))
            log.warning("The receiver %s refused the notification of %s, and was told so.", self._name, about)
            if not error.is_refusal:
                with suppress(NotTaken):  # Its outage may have ended just before the notice.
                    self.send(message)
        self._failures = 0


def _shortened(body: str, longest: int) -> str:
    """Cut the longest lines until the body fits, so that the short ones with the next step survive."""
    lines = body.split("\n")
    while (excess := len("\n".join(lines)) - longest) > 0:
        line = max(lines, key=len)
        if len(line) <= _SHORTEST_LINE:
            break
        lines[lines.index(line)] = line[: max(_SHORTEST_LINE, len(line) - excess) - 3] + "..."
    return "\n".join(lines)
