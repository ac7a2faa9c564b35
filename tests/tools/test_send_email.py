import os
import socket

import pytest
from langchain_core.tools import ToolException

from reactgraph.tools import SendEmail

from support.smtp import smtp_server

MAIL = {"to": "ann@example.com", "subject": "Sales", "body": "Total: 42"}

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("REACTGRAPH_SMTP_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def mailbox(tmp_path):
    with smtp_server(tmp_path) as mailbox:
        yield mailbox


def send(mailbox, settings=None, **changes):
    return SendEmail(**mailbox.settings | (settings or {})).invoke(MAIL | changes)


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_delivers(tmp_path, security):
    body = "Größe\n.\nBcc: eve@example.com"
    with smtp_server(tmp_path, security) as mailbox:
        report = send(
            mailbox, to='"Lee, Ann" <ann@example.com>; bo@example.org', subject="台北", body=body
        )
    assert report == "Sent to ann@example.com, bo@example.org."
    assert mailbox.recipients == ["ann@example.com", "bo@example.org"]
    [message] = mailbox.messages
    assert (message["From"], message["Subject"]) == ("Agent <agent@example.com>", "台北")
    assert message.get_content().splitlines() == body.splitlines()


def test_settings_come_from_the_environment(mailbox, monkeypatch):
    for name, value in (mailbox.settings | {"allowed_recipients": "a@b.org, @example.com"}).items():
        monkeypatch.setenv(f"REACTGRAPH_SMTP_{name.upper()}", str(value))
    tool = SendEmail(metadata={"team": "sales"})
    assert tool.metadata == {"needs_approval": True, "side_effect": True, "team": "sales"}
    assert tool.allowed_recipients == ("a@b.org", "@example.com")
    assert "hunter2" not in repr(tool)
    assert tool.invoke(MAIL | {"to": ["Ann@Example.com"]}) == "Sent to Ann@Example.com."
    monkeypatch.delenv("REACTGRAPH_SMTP_SECURITY")
    assert SendEmail(port=465).security == "tls"


def test_text_cannot_add_headers_or_recipients(mailbox):
    for changes in [
        {"subject": "Hi\r\nBcc: eve@example.org"},
        {"subject": "Hi\u2028Bcc: eve@example.org"},
        {"subject": "=?utf-8?q?Hi=0D=0ABcc:_eve@example.org?="},
        {"to": "ann@example.com\nBcc: eve@example.org"},
        {"to": "ann@example.com <eve@example.org>"},
        {"to": "Ann\x0bBcc: x <ann@example.com>"},
        {"to": "Ann"},
        {"to": ""},
    ]:
        with pytest.raises(ToolException, match="Not sent"):
            send(mailbox, **changes)
    assert not mailbox.messages


def test_only_allowed_recipients(mailbox):
    settings = {"allowed_recipients": ["@example.com", "bo@example.org"]}
    for to in [
        "ann@example.com, eve@example.org",
        "eve@notexample.com",
        "eve@example.com.example.org",
        "eve%example.org@example.com",
    ]:
        with pytest.raises(ToolException, match="Not sent"):
            send(mailbox, settings, to=to)
    with pytest.raises(ToolException, match="nobody"):
        send(mailbox, {"allowed_recipients": []})
    send(mailbox, settings, to="ann@example.com, bo@example.org")
    assert mailbox.recipients == ["ann@example.com", "bo@example.org"]


def test_server_refusals(mailbox):
    with pytest.raises(ToolException, match="user name or password"):
        send(mailbox, {"password": "wrong"})
    with pytest.raises(ToolException, match="CERTIFICATE_VERIFY_FAILED"):
        send(mailbox, {"ca_file": None})
    with pytest.raises(ToolException, match=r"refused unknown@example.com \(550 No such user\)"):
        send(mailbox, to="unknown@example.com")
    assert send(mailbox, to="busy@example.com, ann@example.com") == (
        "Sent to ann@example.com. "
        "The server refused busy@example.com (451 Greylisted; this is temporary)."
    )
    mailbox.reply = "552 Mailbox full"
    with pytest.raises(ToolException, match="Not sent: the server said 552 Mailbox full"):
        send(mailbox)


def test_lost_confirmation_is_not_reported_as_unsent(mailbox):
    mailbox.reply = None
    with pytest.raises(ToolException, match="may or may not have been sent"):
        send(mailbox)


def test_never_falls_back_to_plain_text(tmp_path):
    with smtp_server(tmp_path, "none") as mailbox, pytest.raises(ToolException, match="STARTTLS"):
        send(mailbox, {"security": "starttls"})
    assert not mailbox.messages


def test_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        tool = SendEmail(host="127.0.0.1", port=port, sender="a@example.com", timeout=0.1)
        with pytest.raises(ToolException, match=r"Not sent.*timed out"):
            tool.invoke(MAIL)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": ""}, "REACTGRAPH_SMTP_HOST"),
        ({"sender": ""}, "REACTGRAPH_SMTP_SENDER"),
        ({"security": "none", "password": "x"}, "without TLS"),
        ({"allowed_recipient": "a@example.com"}, "allowed_recipient"),
    ],
)
def test_wrong_settings_raise(settings, message):
    with pytest.raises(ValueError, match=message):
        SendEmail(**{"host": "127.0.0.1", "sender": "a@example.com"} | settings)


def test_names_and_subjects_arrive_as_written(mailbox):
    subjects = ["Größe der Äpfel, Öle und Süßwaren " * 5 + "für März", "long  word " * 40 + "end"]
    for name, subject in zip(["Müller, Söhne & Co.", 'Acme, "A" [bot]'], subjects, strict=True):
        to = '"Lee, Ann" <ann@example.com>, 林 <lin@example.com>'
        send(mailbox, {"sender": f"{name} <agent@example.com>"}, to=to, subject=subject)
        message = mailbox.messages[-1]
        mailboxes = [*message["From"].addresses, *message["To"].addresses]
        assert [each.display_name for each in mailboxes] == [name, "Lee, Ann", "林"]
        assert message["Subject"] == subject
