"""Send plain-text mail over SMTP, once a person has approved it."""

import os
import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate, make_msgid, unquote
from pathlib import Path
from typing import Any, Literal

from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, SecretStr, field_validator

from reactgraph.tools.base import UnknownOutcomeError

_FROM_ENVIRONMENT = (
    *("host", "port", "sender", "username", "password"),
    *("security", "allowed_recipients", "ca_file"),
)
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# Narrower than the standard: quotes, % and ! can route mail past a list of allowed domains.
_ADDRESS = r"[\w+'=-]+(?:\.[\w+'=-]+)*@[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)*"
_MAILBOX = re.compile(rf"({_ADDRESS})|([^<>@\x00-\x1f]*)<({_ADDRESS})>", re.ASCII)
_LIST_ITEM = re.compile(r'(?:"[^"]*"|[^,;])+')
_MAX_RECIPIENTS = 50
_MAX_SUBJECT_CHARS = 500
_MAX_BODY_CHARS = 1_000_000

_Refusals = dict[str, tuple[int, bytes]]


class _Arguments(BaseModel):
    to: str
    subject: str
    body: str

    @field_validator("to", mode="before")
    @classmethod
    def _join_a_list(cls, to: object) -> object:
        return ", ".join(map(str, to)) if isinstance(to, list) else to


class SendEmail(BaseTool):
    """A setting that is not given is read from its variable: `host` from REACTGRAPH_SMTP_HOST."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: str = "send_email"
    description: str = "Send a plain-text email."
    args_schema: ArgsSchema | None = _Arguments

    host: str = ""
    port: PositiveInt | None = None
    sender: str = ""
    username: str = ""
    password: SecretStr = SecretStr("")
    security: Literal["starttls", "tls", "none"] = "starttls"
    allowed_recipients: tuple[str, ...] | None = None
    ca_file: Path | None = None
    timeout: PositiveFloat = 20

    def __init__(self, **settings: Any) -> None:
        for name in _FROM_ENVIRONMENT:
            if value := os.environ.get(f"REACTGRAPH_SMTP_{name.upper()}"):
                settings.setdefault(name, value.lower() if name == "security" else value)
        if str(settings.get("port")) == str(_PORTS["tls"]):
            settings.setdefault("security", "tls")
        if isinstance(allowed := settings.get("allowed_recipients"), str):
            settings["allowed_recipients"] = re.findall(r"[^\s,;]+", allowed)
        declared = {"needs_approval": True, "side_effect": True}
        settings["metadata"] = declared | (settings.get("metadata") or {})
        super().__init__(**settings)
        self.sender = self.sender or self.username
        if not self.host:
            raise ValueError("send_email needs a mail server: set REACTGRAPH_SMTP_HOST or host.")
        if not _address(self.sender):
            raise ValueError("send_email needs your address: set REACTGRAPH_SMTP_SENDER or sender.")
        password = self.password.get_secret_value()
        if password and self.security == "none":
            raise ValueError("send_email sends no password without TLS: use starttls or tls.")
        if not (self.username + password).isascii():
            raise ValueError("The SMTP user name and password must be ASCII.")
        if self.ca_file and not self.ca_file.is_file():
            raise FileNotFoundError(f"No such certificate file: {self.ca_file}")

    def _run(self, to: str, subject: str, body: str) -> str:
        recipients = self._recipients(to)
        refused = self._deliver(self._compose(recipients, subject, body), list(recipients))
        report = f"Sent to {', '.join(name for name in recipients if name not in refused)}."
        return f"{report} The server refused {_reasons(refused)}." if refused else report

    def _recipients(self, to: str) -> dict[str, str]:
        """Each address, and the mailbox as it was written."""
        items = [item.strip() for item in _LIST_ITEM.findall(to[:10_000]) if item.strip()]
        if len(items) > _MAX_RECIPIENTS or len(to) > 10_000:
            raise ToolException(f"Not sent: give at most {_MAX_RECIPIENTS} recipients.")
        recipients = {}
        for item in items or [""]:
            address = _address(item)
            if not address:
                raise ToolException(
                    f"Not sent: {item[:80]!r} is not an address. Write it as name@example.com."
                )
            if not self._allows(address):
                allowed = ", ".join(self.allowed_recipients or ["nobody"])
                raise ToolException(f"Not sent: {address} is not allowed. Allowed: {allowed}.")
            recipients[address] = item
        return recipients

    def _allows(self, address: str) -> bool:
        if self.allowed_recipients is None:
            return True
        allowed = {entry.lower().lstrip("*").lstrip("@") for entry in self.allowed_recipients}
        return not allowed.isdisjoint({address.lower(), address.lower().partition("@")[2]})

    def _compose(self, recipients: dict[str, str], subject: str, body: str) -> EmailMessage:
        if len(subject) > _MAX_SUBJECT_CHARS or len(body) > _MAX_BODY_CHARS:
            raise ToolException("Not sent: the subject or the body is too long. Shorten it.")
        if len(subject.strip().splitlines()) > 1:
            raise ToolException("Not sent: the subject must be one line. Put the rest in the body.")
        # The email package decodes =?...?= words, and one can hide a line break.
        if re.search(r"=\?.*\?=", subject):
            raise ToolException("Not sent: write the subject as plain text, without =?...?=.")
        # These headers are folded here, since the policy's own folding loses spaces.
        message = EmailMessage(SMTP.clone(cte_type="7bit", refold_source="none"))
        message.set_raw("From", _header(self.sender))
        message.set_raw("To", ",\n ".join(map(_header, recipients.values())))
        subject = _encodable(subject.strip())
        is_plain = subject.isascii() and subject.isprintable()
        folded = subject if is_plain else Header(subject, "utf-8", header_name="Subject").encode()
        message.set_raw("Subject", folded)
        message["Date"] = formatdate(localtime=True)
        message["Message-ID"] = make_msgid(domain=_address(self.sender).partition("@")[2])
        message.set_content(_encodable(body))
        return message

    def _deliver(self, message: EmailMessage, recipients: list[str]) -> _Refusals:
        """Return the recipients that the server refused, when it accepted others."""
        sending = False
        try:
            with closing(self._connect()) as server:
                self._secure(server)
                sending = True
                refused = server.send_message(message, _address(self.sender), recipients)
                with suppress(OSError):  # The mail is accepted, whatever happens now.
                    server.quit()
                return refused
        except smtplib.SMTPRecipientsRefused as error:
            problem = f"the server refused {_reasons(error.recipients)}. Tell the user."
        except smtplib.SMTPAuthenticationError as error:
            reply = _reply(error.smtp_code, error.smtp_error)
            problem = f"the server refused the user name or password ({reply}). Tell the user."
        except smtplib.SMTPResponseException as error:
            problem = f"the server said {_reply(error.smtp_code, error.smtp_error)}. Tell the user."
        except OSError as error:
            if sending:
                raise UnknownOutcomeError(
                    "The connection broke, so the email may or may not have been sent. "
                    "Do not send it again. Tell the user."
                ) from None
            problem = f"cannot use the mail server {self.host} ({error}). Tell the user."
        raise ToolException(f"Not sent: {problem}")

    def _connect(self) -> smtplib.SMTP:
        port = self.port or _PORTS[self.security]
        if self.security == "tls":
            return smtplib.SMTP_SSL(self.host, port, timeout=self.timeout, context=self._tls())
        return smtplib.SMTP(self.host, port, timeout=self.timeout)

    def _secure(self, server: smtplib.SMTP) -> None:
        if self.security == "starttls":
            server.starttls(context=self._tls())
        if password := self.password.get_secret_value():
            server.login(self.username or _address(self.sender), password)

    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)


def _address(mailbox: str) -> str:
    """Return the address in `ann@example.com` or `Ann <ann@example.com>`, else nothing."""
    match = _MAILBOX.fullmatch(mailbox)
    return (match[1] or match[3]) if match else ""


def _header(mailbox: str) -> str:
    """A mailbox with its name quoted or encoded, so that "Acme, Inc." is one name."""
    name = mailbox.rpartition("<")[0].strip()
    return formataddr((_encodable(unquote(name)), _address(mailbox)))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _reasons(refused: _Refusals) -> str:
    return ", ".join(f"{address} ({_reply(*reply)})" for address, reply in refused.items())


def _reply(code: int, text: bytes | str) -> str:
    words = (text.decode(errors="replace") if isinstance(text, bytes) else text).split()
    return f"{code} {' '.join(words)[:300]}{'; this is temporary' if 400 <= code < 500 else ''}"
