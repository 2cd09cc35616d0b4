"""The recorded DAWA register in the shared data, loaded into the demo's server."""

import gzip
import json

import msgspec

from daemon.demo.register import MemoryRegister

BASELINE, FINAL = 9, 173


def read_lines(path):
    return msgspec.json.Decoder().decode_lines(gzip.decompress(path.read_bytes()))


def entities(folder):
    return list(json.loads((folder / "manifest.json").read_text())["entities"])


def recorded_register(folder):
    register = MemoryRegister(json.loads((folder / "datamodel.json").read_text()))
    register.transactions = read_lines(folder / "transaktioner.ndjson.gz")
    register.latest = FINAL
    for entity in entities(folder):
        register.events[entity] = read_lines(folder / "haendelser" / f"{entity}.ndjson.gz")
        register.unpublished[entity] = [
            {"txid": BASELINE, "sekvensnummer": 12_000, "operation": "insert", "data": row}
            for row in read_lines(folder / "baseline" / f"{entity}.ndjson.gz")
        ]
    return register
