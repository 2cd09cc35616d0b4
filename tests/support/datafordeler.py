"""A simulator of Datafordeleren's file service, built from public descriptions of it."""

import hashlib
import io
import json
import random
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from daemon.demo.loopback import Reply
from tests.support.dawa_samples import read_lines

KEY = "made-up+key/0123"
DAR_ENTITIES = (
    *("Adresse", "Adressepunkt", "Husnummer", "NavngivenVej", "NavngivenVejKommunedel"),
    *("NavngivenVejPostnummer", "NavngivenVejSupplerendeBynavn", "Postnummer", "SupplerendeBynavn"),
)
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


def zipped(name, body):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name.replace(".zip", ".json"), body)
    return buffer.getvalue()


def refusal(request):
    detail = f"No access for {request.path}?{urlencode(request.query, doseq=True)}"
    return Reply([json.dumps({"errorCode": "DAF-AUTH-0005", "detail": detail}).encode()], 401)


class Simulator:
    def __init__(self):
        self.listed = []
        self.contents = {}
        self.downloaded = []
        self.page_size = 10_000
        self.false_401_rate = 0
        self._dice = random.Random(1)

    def add(
        self, entity, rows, generation, *, total, version="4", day=None, register=None, **fields
    ):
        """`day` dates the file, and defaults to its generation."""
        register = register or ("DAR" if entity in DAR_ENTITIES else "DAGI")
        time = EPOCH + timedelta(days=generation if day is None else day)
        entry = {
            "register": register,
            "entityName": entity,
            "typeOfDownload": "TotalDownload" if total else "DeltaDownload",
            "typeOfData": "Temporal" if total else "Bitemporal",
            "version": version,
            "generationNumber": generation,
            "pointInTime": time.isoformat().replace("+00:00", "Z") if total else None,
            "generationTime": time.isoformat().replace("+00:00", "Z"),
            "containedFileFormat": "json",
            "municipalityCode": None,
        } | fields
        parts = ("municipalityCode", "typeOfDownload", "containedFileFormat", "typeOfData")
        middle = "_".join(filter(None, map(entry.get, parts)))
        name = f"{register}_V{version}_{entity}_{middle}_{generation}.zip"
        body = rows if isinstance(rows, bytes) else json.dumps(rows, ensure_ascii=False)
        self.contents[name] = content = zipped(name, body)
        checks = {"md5Hash": hashlib.md5(content).hexdigest(), "fileSizeInBytes": len(content)}
        self.unlist(name)
        self.listed.append({"fileName": name} | checks | entry)
        return name

    def publish(self, generation, rows, *, total=False, entities=DAR_ENTITIES, **options):
        """Returns each entity's file name."""
        return {
            entity: self.add(entity, rows.get(entity, []), generation, total=total, **options)
            for entity in entities
        }

    def unlist(self, part):
        self.listed = [entry for entry in self.listed if part not in (entry["fileName"] or "")]

    def __call__(self, request):
        if request.get("apiKey") != KEY:
            return refusal(request)
        if request.path == "/FileDownloads/v2.0/GetAvailableFileDownloads":
            is_unlucky = self._dice.random() < self.false_401_rate
            return refusal(request) if is_unlucky else self._page(request)
        name = request.get("Filename")
        if request.path == "/FileDownloads/v1.0/GetFile" and name in self.contents:
            self.downloaded.append(name)
            return Reply([self.contents[name]])
        return Reply([], 404)

    def _page(self, request):
        entries = [
            entry
            for entry in self.listed
            if entry["register"] == request.get("Register")
            and request.get("Entity") in ("", entry["entityName"] or request.get("Entity"))
        ]
        random.Random(1).shuffle(entries)
        number, size = int(request.get("PageNumber") or 1), self.page_size
        if not (page := entries[(number - 1) * size :][:size]):
            return Reply([b"PageNumber is greater than the total amount of pages"], 400)
        paging = {"currentPage": number, "totalPages": -(-len(entries) // size)}
        paging |= {"pageSize": size, "totalCount": len(entries)}
        body = {"paginationMetadata": paging, "availableFileDownloads": page}
        return Reply([json.dumps(body).encode()])


def publish_samples(simulator, shared_data, registers):
    """Current totals of the other registers, from the sample rows in the shared data."""
    for path in sorted((shared_data / "registers" / "rows").glob("*-*.ndjson.gz")):
        register, entity = path.name.partition(".")[0].split("-")
        if register in registers:
            version = "1" if entity == "MRafstemningsomraade" else "4"
            options = {"register": register, "typeOfData": "Current", "version": version}
            simulator.add(entity, read_lines(path), 700, total=True, day=1, **options)


class RecordedRows:
    """Totals and deltas cut from the real bitemporal rows in the shared data."""

    def __init__(self, folder, entrances_from=None):
        self._rows = {e: read_lines(folder / "rows" / f"{e}.ndjson.gz") for e in DAR_ENTITIES}
        if entrances_from:
            self._rows["Husnummer"] = read_lines(entrances_from / "rows" / "Husnummer.ndjson.gz")
        self.municipalities = read_lines(folder / "rows" / "DAGI-Kommuneinddeling.ndjson.gz")

    def total(self, day):
        return self._known(day, lambda row: row["registreringTil"] is None)

    def delta(self, since, day):
        return self._known(
            day, lambda row: (row["registreringTil"] or row["registreringFra"]) > since
        )

    def _known(self, day, wanted):
        def as_known(row):
            return row | {"registreringTil": None} if (row["registreringTil"] or "") > day else row

        return {
            entity: list(filter(wanted, (as_known(r) for r in rows if r["registreringFra"] <= day)))
            for entity, rows in self._rows.items()
        }


def row(id_, since="2020-01-01T00:00:00Z", **fields):
    """A made-up row, registered and in effect from `since`."""
    period = {"registreringFra": since, "virkningFra": since}
    return {"id_lokalId": id_, "status": "3", **period, **fields}


def edit(old, at, registered=None, **fields):
    """The three rows of an ordinary edit that takes effect at `at`."""
    registered = registered or at
    return [
        old | {"registreringFra": registered, "virkningFra": at} | fields,
        old | {"registreringTil": registered},
        old | {"registreringFra": registered, "virkningTil": at},
    ]


def made_up_rows():
    """Two roads with two houses each. Every call gives rows of its own."""
    houses = [(road, number) for road in "12" for number in "12"]
    return {
        "Adresse": [row(f"a{r}{n}", husnummer=f"h{r}{n}") for r, n in houses],
        "Husnummer": [
            row(
                f"h{r}{n}",
                husnummertekst=n,
                navngivenVej=f"v{r}",
                postnummer="p",
                adgangspunkt=f"q{r}{n}",
                kommuneinddeling="389999",
                supplerendeBynavn="s" if r == "2" else None,
            )
            for r, n in houses
        ],
        "Adressepunkt": [
            row(f"q{r}{n}", status="8", position=f"POINT (64000{r} 631000{n})") for r, n in houses
        ],
        "NavngivenVej": [row("v1", vejnavn="Spejlvej"), row("v2", vejnavn="Genskæret")],
        "NavngivenVejKommunedel": [
            row(f"d{r}", navngivenVej=f"v{r}", kommune="0999", vejkode=f"000{r}") for r in "12"
        ],
        "NavngivenVejPostnummer": [row("vp", navngivenVej="v1", postnummer="p")],
        "NavngivenVejSupplerendeBynavn": [row("vs", navngivenVej="v2", supplerendeBynavn="s")],
        "Postnummer": [row("p", postnr="9997", navn="Spejlby")],
        "SupplerendeBynavn": [row("s", navn="Glasby")],
    }


def square(x, y, side):
    """WKT as DAGI writes it."""
    corners = (x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)
    return f"MULTIPOLYGON Z((({', '.join(f'{east} {north} 0' for east, north in corners)})))"


MUNICIPALITIES = [
    row("389999", kommunekode="0999", navn="Spejl", geometri=square(639_000, 6_309_000, 2000))
]
