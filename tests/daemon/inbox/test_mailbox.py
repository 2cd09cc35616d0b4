"""Fetching mail from a real Dovecot, through the real command."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.daemon.inbox.test_accounts import PRINTED
from tests.support import dovecot
from tests.support.bills import hess, mail, zipped
from tests.support.command import wait_for
from tests.support.dovecot import PASSWORD, Dovecot

pytestmark = pytest.mark.skipif(not dovecot.SERVER, reason="needs dovecot")


@pytest.fixture
def server(spejl):
    with Dovecot() as running:
        spejl.configure(mailbox=running.settings)
        spejl.environment["SPEJL_SECRET_MAILBOX"] = PASSWORD
        yield running


def bill(number):
    message = mail({f"bill-{number}.json": hess(number)})
    message["From"], message["Date"] = "Hess <bills@hess.example>", "Mon, 2 Mar 2026 10:00:00 +0100"
    return message


def state_of(spejl, status=0):
    jobs = spejl.json("status", "--json", status=status)["jobs"]
    return next(job for job in jobs if job["name"] == "mailbox")


def drops(spejl):
    return sorted(drops for (drops,) in spejl.sql("SELECT drops FROM documents"))


def test_each_message_is_taken_once_and_left_as_it_was(spejl, server):
    for message in bill(1), (second := bytes(bill(2))), second:
        server.deliver(message)
    before = server.messages()
    spejl("run", "--once")
    assert (spejl.count("bills"), drops(spejl), server.messages()) == (2, [1] * 4, before)
    assert spejl.count("documents", "file_name GLOB '2026-03-02 hess.example *.eml'") == 2
    assert state_of(spejl)["state"] == "ok"

    # On a new server, the same messages have other numbers and more headers.
    for file in server.messages():
        file.write_bytes(b"X-Moved: yes\n" + file.read_bytes())
    server.renumber()
    server.deliver(bill(3))
    spejl("run", "--once")
    assert (spejl.count("bills"), drops(spejl)) == (3, [1] * 6)
    assert PASSWORD.encode() not in spejl.database.read_bytes()


def test_a_poll_with_no_news_writes_nothing(spejl, server):
    spejl.configure(mailbox=server.settings | {"schedule": "1s"})
    server.deliver(bill(1))
    spejl.daemon()
    wait_for(lambda: spejl.count("bills"))

    def poll_again():
        last = state_of(spejl)["succeeded_at"]
        wait_for(lambda: state_of(spejl)["succeeded_at"] != last)

    def is_quiet():
        with closing(sqlite3.connect(spejl.database)) as reader:
            before = reader.execute("PRAGMA data_version").fetchone()
            poll_again()
            poll_again()
            return reader.execute("PRAGMA data_version").fetchone() == before

    wait_for(is_quiet)


def test_a_kill_or_a_restore_takes_nothing_twice_and_brings_nothing_back(spejl, server, inbox):
    spejl("run", "--once")
    spejl("backup", "old.db")
    for number in range(1, 301):
        server.deliver(bill(number))
    process = spejl.start("run", "--once")
    wait_for(lambda: any(inbox.glob("*.eml")) or process.poll() is not None)
    process.kill()
    process.wait()
    spejl("run", "--once")
    assert (spejl.count("bills"), set(drops(spejl))) == (300, {1})

    spejl("forget", "bill-7.json")
    for file in spejl.folder.glob("spejl.db-[ws]*"):
        file.unlink()
    shutil.copy(spejl.folder / "old.db", spejl.database)
    shutil.copytree(spejl.folder / "archive", inbox / "archive")
    spejl("run", "--once")
    server.renumber()
    spejl("run", "--once")
    assert (spejl.count("bills"), set(drops(spejl))) == (299, {1})


def test_a_huge_or_broken_message_holds_up_no_other(spejl, server):
    server.deliver(b"Subject: Film\n\n" + b"made up\n" * 3_200_000)
    server.deliver(b"Content-Type: multipart/mixed; boundary=a\n\n--a\nContent-Type: \xff\0")
    server.deliver(bill(1))
    spejl("run", "--once")
    assert spejl.count("bills") == spejl.count("documents", "problems LIKE '%over the limit%'") == 1

    locked = server.deliver(bill(2))
    locked.chmod(0)
    server.deliver(bill(3))
    spejl("run", "--once", status=1)
    assert spejl.count("bills") == 2
    assert "1 message will be tried again" in state_of(spejl, 1)["error"]
    locked.chmod(0o600)
    spejl("run", "--once")
    assert spejl.count("bills") == 3 and state_of(spejl)["error"] is None


def test_ordinary_mail_is_other_and_a_bill_that_cannot_be_read_is_not(spejl, server):
    news = mail({}, "")
    news.set_content(
        "<h1>Ugens tilbud</h1><p>Kaffe 49,95 kr.</p><p>Te 30,05 kr.</p><p>I alt 80,00 kr.</p>"
        "<p>Tak fordi du læser med, og husk at du ikke skal vente til fredag.</p>",
        subtype="html",
    )
    word = zipped({"[Content_Types].xml": b"<Types/>"})
    for message in (
        news,
        mail({}, "Hej! Ses vi på lørdag?"),
        mail({}, "Hi, I paid invoice 123 yesterday. The total was $500.00, and thank you."),
        mail({}, ""),
        mail({"referat.docx": word, "noter.txt": b"Husk kage."}, "Her er referatet."),
    ):
        server.deliver(message)
    assert "warn" not in spejl("run", "--once").stderr.lower()
    assert spejl.sql("SELECT DISTINCT status FROM documents") == [("other",)]
    assert not spejl.count("bills")

    server.deliver(mail({"Faktura_12.docx": word + b" ", "scan.pdf": b"%PDF-1.4 damaged\n%%EOF"}))
    spejl("run", "--once")
    assert spejl.count("documents", "status = 'failed'") == 2


def test_a_bill_in_the_text_counts_unless_an_attachment_has_one(spejl, server):
    terms = b"Handelsbetingelser\nRykkergebyr i alt 100,00 kr.\nReg.nr. 9999 konto 1188420"
    server.deliver(mail({"handelsbetingelser.txt": terms}, PRINTED.format(2001, "Toner")))
    cover = PRINTED.format(2002, "Papir").replace(" · CVR 12345674", "")
    server.deliver(mail({"faktura.txt": PRINTED.format(2002, "Papir").encode()}, cover))
    spejl("run", "--once")
    assert spejl.sql("SELECT id, status FROM bills ORDER BY 1") == [
        (f"DK12345674/{number}", "parsed") for number in (2001, 2002)
    ]


def test_each_way_to_log_in_works(spejl, server):
    del spejl.environment["SPEJL_SECRET_MAILBOX"]
    server.set_password('blåbær "grød"')
    (spejl.folder / "password").write_text('blåbær "grød"\nA note\n')
    for number, settings in enumerate(
        (
            {"password_command": "cat password | cat"},
            {"password_command": ["cat", "password"], "auth": "xoauth2"},
            {"password_command": "cat password", "port": server.starttls_port, "starttls": True},
        ),
        1,
    ):
        spejl.configure(mailbox=server.settings | settings)
        server.deliver(bill(number))
        spejl("run", "--once")
        assert spejl.count("bills") == number


def test_what_is_wrong_is_said_in_plain_words(spejl, server):
    for cause, settings in {
        "refused the login of bills@example.org": {"password_command": "echo wrong-Secret"},
        "the certificate of 127.0.0.1 is not trusted": {"ca_file": None},
        "the certificate of localhost is not trusted": {"host": "localhost"},
        "does not speak TLS": {"port": server.starttls_port},
        "the folder Regninger could not be opened": {"folder": "Regninger"},
        "password_command ended with status 3": {"password_command": "echo wrong-Secret; exit 3"},
    }.items():
        spejl.configure(mailbox={k: v for k, v in (server.settings | settings).items() if v})
        assert "wrong-Secret" not in spejl("run", "--once", status=1).stderr
        job = state_of(spejl, 1)
        assert job["state"] == "failing" and cause in job["error"], job


def test_since_leaves_older_mail_until_it_is_moved_back(spejl, server):
    os.utime(server.deliver(bill(1)), (1_500_000_000, 1_500_000_000))
    server.deliver(bill(2))
    for since, count in ("2020-01-01", 1), ("2017-01-01", 2):
        spejl.configure(mailbox=server.settings | {"since": since})
        spejl("run", "--once")
        assert spejl.count("bills") == count
