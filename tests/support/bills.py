"""Made-up bills to drop, and a made-up supplier whose parser does as its document says."""

import io
import json
import shutil
import time
import zipfile
from email.message import EmailMessage
from importlib.resources import files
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


E_INVOICE = files("daemon.demo").joinpath("bills", "spejlby-e-invoice.xml").read_text("utf-8")


def e_invoice(*edits):
    """The demo's, with each pair's first text replaced by its second."""
    text = E_INVOICE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text.encode()


def utility_statement(invoice="EL-2041", number="S-1", usage=412):
    return f"""<UtilityStatement xmlns="urn:oioubl:names:specification:oioubl:schema:xsd:Utility">
        <ID>{number}</ID><IssueDate>2026-03-04</IssueDate>
        <ParentDocumentReference><ID>{invoice}</ID></ParentDocumentReference>
        <SenderParty><EndpointID schemeID="DK:CVR">DK99999911</EndpointID></SenderParty>
        <SubscriberConsumption><ConsumptionID>another spelling</ConsumptionID>
        <UtilityConsumptionPoint>
        <TotalDeliveredQuantity unitCode="KWH">{usage}</TotalDeliveredQuantity>
        <UtilityMeter><MeterNumber>M7</MeterNumber></UtilityMeter></UtilityConsumptionPoint>
        </SubscriberConsumption></UtilityStatement>""".encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def mail(attachments, text="Here is your bill."):
    message = EmailMessage()
    message["Subject"] = "Made up"
    message.set_content(text)
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def drop(spejl, name, content):
    """As a careful scraper does: under a temporary name, then renamed."""
    path = spejl.folder / "inbox" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = Path(f"{path}.filepart")
    temporary.write_bytes(content)
    # Files arrive in the order of their times, which the kernel takes from a coarse clock.
    written = temporary.stat().st_ctime_ns
    while temporary.stat().st_ctime_ns == written:
        time.sleep(0.001)
        temporary.touch()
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
