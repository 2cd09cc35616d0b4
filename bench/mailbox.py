"""A first fetch from Dovecot on loopback. Of five letters, one has a bill and one names one."""

import os
import shutil
from pathlib import Path

from bench.measure import fresh, run, say
from tests.parsers.made_up import as_pdf
from tests.support.bills import hess_text, mail
from tests.support.command import Spejl
from tests.support.dovecot import PASSWORD, Dovecot

MAILS = 5000
_LETTER = "Kære kunde\n\nHer er nyhedsbrev nummer {}. Kaffe koster nu 49,95 kr. hos os.\n"
_MORE = "Vi har åbent hele ugen, og du er altid velkommen til at kigge ind og smage.\n" * 60


def main(data: Path, scale: float) -> None:
    os.environ["SPEJL_SECRET_MAILBOX"] = PASSWORD
    with Dovecot() as server, Spejl(fresh(data / "work", "")) as spejl:
        for n in range(MAILS):
            bill = {} if n % 5 else {f"{n}.pdf": as_pdf(hess_text(n))}
            about_bills = "Husk at du kan få din faktura på mail.\n" * (n % 5 == 1)
            server.deliver(mail(bill, _LETTER.format(n) + _MORE + about_bills))
        spejl.configure(mailbox=server.settings)
        first = run(spejl.folder, "run", "--once")
        say(
            f"Fetching and reading {MAILS:,} mails, with {spejl.count('bills'):,} bills",
            f"{first.seconds:.1f} s, {first.peak_mb:.0f} MB in all processes",
        )
        again = run(spejl.folder, "run", "--once")
        say("A run with no news", f"{again.seconds:.1f} s")
    shutil.rmtree(data / "work")
