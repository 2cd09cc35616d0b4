"""Made-up bills to drop, and a made-up supplier whose parser does as its document says."""

import json
import shutil
from pathlib import Path

from tests.parsers.made_up import HESS

SCRIPTED_PARSER = """
import json, msgspec, os, signal, time
from datetime import date
from decimal import Decimal
from parsers.result import Bill, LineItem

CODE = "TEST"

def parse(document):
    says = document.metadata
    if says.get("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    if says.get("pid_file"):
        with open(says["pid_file"], "a") as file:
            print(os.getpid(), file=file)
    time.sleep(float(says.get("sleep", 0)))
    amounts = [Decimal(amount) for amount in says.get("amounts", ["1.00"])]
    bill = Bill(
        bill_number=says.get("number"),
        account_number=says.get("account"),
        meter_number=says.get("meter"),
        service_address=says.get("address"),
        bill_date=date(2026, 2, says.get("day", 1)),
        period_start=date(2026, 1, says["start"]) if "start" in says else None,
        period_end=date(2026, 1, says.get("end", 31)),
        usage_unit=says.get("unit"),
        current_charges=sum(amounts),
        line_items=[LineItem("Made up", amount) for amount in amounts],
        problems=says.get("problems", []),
    )
    return [msgspec.convert(msgspec.to_builtins(bill) | says.get("fields", {}), Bill)]
"""


def install_scripted_parser(spejl, source=SCRIPTED_PARSER):
    (spejl.folder / "suppliers").mkdir(exist_ok=True)
    (spejl.folder / "suppliers" / "scripted.py").write_text(source)


def scripted(**says):
    return json.dumps({"supplierCode": "TEST", "payload": says}).encode()


def hess_text(number):
    """Each has an account of its own, or it would repeat the others."""
    return HESS.replace("H55500123", f"H{number:08}").replace("555020", f"{number:06}")


def hess(number, **metadata):
    payload = {"textPages": hess_text(number).split("\f"), **metadata}
    return json.dumps({"supplierCode": "HES", "payload": payload}).encode()


def drop(spejl, name, content):
    """As a careful scraper does: under a temporary name, then renamed."""
    path = spejl.folder / "inbox" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = Path(f"{path}.filepart")
    temporary.write_bytes(content)
    return Path(shutil.move(temporary, path))


def files_in(spejl, folder):
    return sorted(path.name for path in (spejl.folder / folder).rglob("*") if path.is_file())


def arrive(spejl, *contents):
    """Drop each under a new name, and let spejl take them."""
    for number, content in enumerate(contents, spejl.count("documents")):
        drop(spejl, f"{number}.json", content)
    spejl("run", "--once")


def in_one_file(*documents):
    return b"[%b]" % b",".join(documents)
