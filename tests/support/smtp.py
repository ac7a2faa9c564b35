"""A real SMTP server on loopback, with TLS and a login."""

import socket
import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class Mailbox:
    """Keeps what arrives. `settings` are the arguments for a SendEmail that reaches it."""

    def __init__(self, settings):
        self.settings = settings
        self.messages = []
        self.recipients = []
        self.reply = "250 OK"  # None drops the connection instead.

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 No such user"
        if address.startswith("busy@"):
            return "451 Greylisted"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        if self.reply is None:
            server.transport.abort()
        return self.reply or "250 OK"


@contextmanager
def smtp_server(folder, security="starttls"):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    settings = {"host": "127.0.0.1", "port": port, "sender": "Agent <agent@example.com>"}
    settings |= {"security": security, "ca_file": folder / "ca.pem"}
    if security != "none":
        settings |= {"username": "agent", "password": "hunter2"}
    options = {
        "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
        "none": {},
    }[security]

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"agent", b"hunter2"), handled=False)

    mailbox = Mailbox(settings)
    controller = Controller(
        mailbox, "127.0.0.1", port, server_hostname="test", authenticator=authenticate, **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
