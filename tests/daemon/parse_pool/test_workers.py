import json
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
import trustme

from daemon.parse_pool.base import Deferred, Forward
from daemon.parse_pool.nats.remote import read_reply
from tests.parsers.made_up import as_pdf
from tests.parsers.pdf_files import picture
from tests.support.bills import drop, hess, hess_text, install_scripted_parser, scripted
from tests.support.broker import SERVER, Broker
from tests.support.command import wait_for
from tests.support.credentials import issue_credentials

# Under these settings the daemon may not ask the broker for its workers, and must do without.
MAY_NOT_COUNT = """no_auth_user: a
authorization {users: [{user: a, permissions: {publish: {deny: "$SYS.>"}}}]}"""


@pytest.fixture
def broker(spejl):
    if not SERVER:
        pytest.skip("needs nats-server")
    install_scripted_parser(spejl)
    with closing(Broker(spejl.folder)) as server:

        def configure(*suppliers, **settings):
            spejl.configure(workers={"url": server.url, "suppliers": suppliers} | settings)

        def worker(supplier, *options, url=server.url):
            process = spejl.start("worker", "--url", url, "--supplier", supplier, *options)
            while "parsing" not in (line := process.stderr.readline()):
                assert line, "the worker ended"
            return process

        server.configure, server.worker = configure, worker
        yield server
    assert "Traceback" not in spejl.log()


def lane(spejl, supplier):
    process = spejl.start("status", "--json")
    jobs = {job["name"]: job for job in json.loads(process.communicate()[0])["jobs"]}
    return jobs[f"workers:{supplier}"]["state"], jobs[f"workers:{supplier}"]["counts"].get(
        "workers"
    )


def test_a_thousand_documents_give_a_thousand_bills_through_a_kill_and_a_restart(spejl, broker):
    broker.configure("TEST", timeout="3s")
    broker.start()
    workers = [broker.worker("TEST") for _ in range(2)]
    spejl.daemon()
    for number in range(1000):
        drop(spejl, f"{number}.json", scripted(number=str(number), sleep=0.003))
    wait_for(lambda: spejl.count("bills") > 150)
    workers[0].kill()
    wait_for(lambda: spejl.count("bills") > 400)
    broker.close()
    assert spejl.count("bills") < 1000
    broker.start()
    wait_for(lambda: spejl.count("documents", "status = 'parsed'") == 1000)
    assert spejl.count("bills") == spejl.count("events", "stream = 'bills'") == 1000
    spejl("verify")


def test_documents_wait_for_a_broker_and_a_worker_and_hold_up_no_other(spejl, broker):
    broker.configure("hes", timeout="10s")
    spejl.daemon()
    drop(spejl, "remote.json", hess(1))
    drop(spejl, "remote.pdf", as_pdf(hess_text(2)))
    drop(spejl, "local.json", scripted())
    wait_for(lambda: spejl.count("bills") == 1)
    wait_for(lambda: spejl.count("documents", "status = 'pending' AND supplier_code = 'HES'") == 2)
    assert lane(spejl, "HES") == ("failing", 0)
    events = spejl.count("events")
    broker.start()
    wait_for(lambda: "workers:HES: 0 present" in spejl.log())
    assert "no worker" in spejl.fails("reparse", "--supplier", "HES")
    assert spejl.count("events") == events

    worker = broker.worker("HES")
    wait_for(lambda: spejl.count("bills", "status = 'parsed'") == 3)
    assert spejl.count("documents", "attempts = 0") == 3
    wait_for(lambda: lane(spejl, "HES") == ("ok", 1))
    assert spejl("reparse").stdout == "3 parsed; 0 events logged.\n"
    worker.terminate()
    wait_for(lambda: lane(spejl, "HES") == ("absent", 0))


def test_a_worker_finishes_its_document_on_sigterm(spejl, broker):
    broker.configure("TEST")
    broker.start()
    worker, begun = broker.worker("TEST"), spejl.folder / "begun"
    spejl.daemon()
    drop(spejl, "a.json", scripted(sleep=1, pid_file=str(begun)))
    wait_for(begun.exists)
    worker.terminate()
    assert worker.wait(10) == 0
    wait_for(lambda: spejl.count("bills"))


def test_time_outs_are_logged_and_bounded_and_late_replies_make_no_bill(spejl, broker):
    broker.configure("TEST", timeout="300ms")
    broker.start("max_payload: 2000")
    worker = broker.worker("TEST")
    spejl.daemon()
    drop(spejl, "slow.json", scripted(sleep=0.6))
    drop(spejl, "large.json", scripted(textPages=["x" * 3000]))
    wait_for(lambda: spejl.count("documents", "status = 'failed'") == 2)
    worker.terminate()
    worker.wait()
    problems = dict(spejl.sql("SELECT file_name, problems FROM documents"))
    assert "timed out or died, on the last of 3 attempts" in problems["slow.json"]
    assert "max_payload" in problems["large.json"]
    assert spejl.count("events", "data ->> 'status' = 'pending' AND data ->> 'attempts'") == 2
    assert spejl.count("bills") == 0


def test_the_manuals_worker(spejl, broker):
    manual = (Path(__file__).parents[3] / "docs" / "guides" / "workers.md").read_text()
    source = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert not re.search(r"import (daemon|parsers|store|spejl)|from \w+", source)
    broker.configure("WATER")
    broker.start(MAY_NOT_COUNT)
    spejl.daemon()
    for name, text in ("a", "Dated 2026-02-01 for water until 2026-01-31: 72.50"), ("b", "Hello"):
        drop(
            spejl,
            f"{name}.json",
            json.dumps({"supplierCode": "water", "textPages": [text]}).encode(),
        )
    with subprocess.Popen([sys.executable, "-c", source, broker.url]) as worker:
        try:
            wait_for(lambda: spejl.count("documents", "status != 'pending'") == 2)
        finally:
            worker.kill()
    assert spejl.sql("SELECT status, amount_due_cents FROM bills") == [("parsed", 7250)]
    assert spejl.count("documents", "problems LIKE '%hold no bill%'") == 1


def test_tls_and_passwords_and_no_secret_in_any_log(spejl, broker):
    authority, folder = trustme.CA(), spejl.folder
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in "server", "client":
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            folder / name
        )
    (folder / "password").write_text("hunter2\n")
    broker.start(
        "authorization {user: spejl, password: hunter2}\n"
        f'tls {{cert_file: "{folder}/server", key_file: "{folder}/server",'
        f' ca_file: "{folder}/ca.pem", verify: true}}'
    )
    url, tls = f"tls://{{}}127.0.0.1:{broker.port}", {"ca_file": "ca.pem", "cert_file": "client"}
    options = "--ca-file", "ca.pem", "--cert-file", "client"
    worker = broker.worker("HES", *options, url=url.format("spejl:hunter2@"))
    drop(spejl, "a.json", hess(1))
    said = ""
    for settings, cause in (
        ({"url": url.format("spejl:hunter2@")}, "certificate"),
        ({"url": url.format("spejl:hunter2x@"), **tls}, "Authorization"),
    ):
        broker.configure("HES", **settings)
        said += spejl("run", "--once").stderr + spejl("status", status=1).stdout
        assert cause in said
    assert spejl.count("bills") == 0
    broker.configure("HES", url=url.format("spejl@"), secret_file="password", **tls)
    spejl("run", "--once")
    assert spejl.count("bills") == 1
    worker.terminate()
    assert "hunter2" not in said + worker.communicate()[1]


def test_a_credentials_file_lets_the_daemon_and_a_worker_in(spejl, broker):
    settings, credentials = issue_credentials()
    (spejl.folder / "ours.creds").write_text(credentials)
    (spejl.folder / "other.creds").write_text(issue_credentials()[1])
    broker.start(settings)
    broker.worker("HES", "--credentials-file", "ours.creds")
    drop(spejl, "a.json", hess(1))
    broker.configure("HES", credentials_file="other.creds")
    assert "Authorization" in spejl("run", "--once").stderr
    assert spejl.count("bills") == 0
    broker.configure("HES", credentials_file="ours.creds")
    spejl("run", "--once")
    assert spejl.count("bills") == 1


def test_asking_for_tls_never_falls_back_to_plain_text(spejl, broker):
    broker.start()
    broker.worker("HES")
    broker.configure("HES", url=broker.url.replace("nats:", "tls:"))
    drop(spejl, "a.json", hess(1))
    spejl("run", "--once")
    assert lane(spejl, "HES") == ("failing", 0)
    assert spejl.count("bills") == 0


GOOD = {"bill_date": "2026-02-01", "period_end": "2026-01-31", "current_charges": "1.00"}


def reply_with(status="parsed", **fields):
    return json.dumps({"supplier_code": "hes", "status": status, "bills": [GOOD | fields]}).encode()


@pytest.mark.parametrize(
    ("reply", "status", "problem"),
    [
        (reply_with(current_charges=1.1), "parsed", ""),
        (reply_with("review"), "review", "asks for a review"),
        (reply_with(line_items=[{"description": "x", "amount": "2"}]), "review", "line_items"),
        (reply_with(current_charges="NaN"), "review", "current_charges"),
        (reply_with(current_charges="1e30"), "review", "current_charges"),
        (reply_with(supplier_code="NGE"), "review", "not from HES"),
        (reply_with(bill_date="1/2/2026"), "failed", "not valid"),
        (b'{"supplier_code": "HES", "status": "parsed"}', "failed", "no bill"),
        (b"[]", "failed", "not valid"),
        (b"", "failed", "not valid"),
    ],
)
def test_replies_are_validated_and_checked(reply, status, problem):
    result = read_reply(reply, Forward("HES", hess(1)))
    assert result.status == status
    assert problem in " ".join(result.problems)


def test_a_worker_may_ask_for_another_attempt():
    outcome = read_reply(b'{"error": "busy", "retry": true}', Forward("HES", hess(1)))
    assert outcome == Deferred("HES", "the worker failed: busy")


def test_waiting_behind_other_documents_is_no_time_out(spejl, broker):
    broker.configure("TEST", timeout="2s")
    broker.start()
    broker.worker("TEST")
    for number in range(6):
        drop(spejl, f"{number}.json", scripted(number=str(number), sleep=0.7))
    spejl("run", "--once")
    assert spejl.count("documents", "status = 'parsed' AND attempts = 0") == 6


def parsed_at_the_first_attempt(spejl):
    return spejl.count("documents", "status = 'parsed' AND attempts = 0")


@pytest.mark.parametrize("may_count", [True, False], ids=["counted", "uncounted"])
def test_a_frozen_worker_holds_up_no_bill(spejl, broker, may_count):
    broker.configure("HES")
    broker.start("" if may_count else MAY_NOT_COUNT)
    frozen, _ = (broker.worker("HES") for _ in range(2))
    spejl.daemon()
    frozen.send_signal(signal.SIGSTOP)
    for number in range(300):
        drop(spejl, f"{number}.json", hess(number))
    wait_for(lambda: parsed_at_the_first_attempt(spejl) == 300)
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(30) == 0
    assert spejl.count("events", "stream = 'bills'") == 300


def test_what_a_killed_worker_held_is_sent_again_while_bills_trickle_in(spejl, broker):
    broker.configure("TEST", timeout="10m")
    broker.start()
    doomed, begun = broker.worker("TEST"), spejl.folder / "begun"
    spejl.daemon()
    drop(spejl, "held.json", scripted(number="held", sleep=1, pid_file=str(begun)))
    wait_for(begun.exists)
    doomed.send_signal(signal.SIGSTOP)
    broker.worker("TEST")
    for number in range(299):
        drop(spejl, f"{number}.json", scripted(number=str(number)))
        time.sleep(0.01)
        if number == 20:
            doomed.kill()
    wait_for(lambda: parsed_at_the_first_attempt(spejl) == 300)


def test_a_lone_bill_gets_past_a_worker_that_died_with_it(spejl, broker):
    broker.configure("TEST", timeout="10m")
    broker.start()
    doomed, begun = broker.worker("TEST"), spejl.folder / "begun"
    spejl.daemon()
    drop(spejl, "a.json", scripted(sleep=1, pid_file=str(begun)))
    wait_for(begun.exists)
    doomed.kill()
    broker.worker("TEST")
    wait_for(lambda: parsed_at_the_first_attempt(spejl))


def test_a_worker_parses_the_copies_of_a_slow_request_once(spejl, broker):
    broker.configure("TEST")
    broker.start(MAY_NOT_COUNT)
    worker, begun = broker.worker("TEST"), spejl.folder / "begun"
    drop(spejl, "a.json", scripted(sleep=2, pid_file=str(begun)))
    spejl("run", "--once")
    worker.terminate()
    worker.wait()
    assert parsed_at_the_first_attempt(spejl) == len(begun.read_text().split()) == 1


def test_a_picture_page_is_named_when_a_worker_parses_the_rest(spejl, broker):
    broker.configure("HES")
    broker.start()
    broker.worker("HES")
    drop(spejl, "a.pdf", as_pdf(hess_text(1), picture(600, 800)))
    spejl("run", "--once")
    assert spejl.count("documents", "status = 'review' AND problems LIKE '%is a picture%'") == 1
    assert spejl.count("bills") == 1
