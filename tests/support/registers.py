"""Made-up rows of DAGI, MAT, DS and BBR, around the made-up town."""

from tests.support.datafordeler import made_up_rows, row, square

HOME, AWAY = square(639_000, 6_309_000, 2000), square(700_000, 6_309_000, 2000)
ALL = ["DAGI", "MAT", "DS", "BBR"]
# The town's first road lies at x = 640,001, and its second a metre to the east.
WEST, EAST = square(630_001.5, 6_305_000, 10_000), square(640_001.5, 6_305_000, 10_000)


def in_force(id_, **fields):
    return row(id_, status="Gældende", **fields)


def parcel(number, municipality):
    ours = {"ejerlavLokalId": "77", "samletFastEjendomLokalId": f"e{number}"}
    return in_force(f"j{number}", matrikelnummer=f"{number}a", kommuneLokalId=municipality, **ours)


def made_up():
    """By register and entity."""
    building = {"status": "6", "kommunekode": "0999"}
    return {
        "DAGI": {
            "Kommuneinddeling": [
                row("389999", kommunekode="0999", navn="Spejl", regionLokalid="r1", geometri=HOME),
                row("389998", kommunekode="0998", navn="Fjern", regionLokalid="r2", geometri=AWAY),
            ],
            "Regionsinddeling": [
                row("r1", regionskode="1084", navn="Vest", geometri=HOME),
                row("r2", regionskode="1085", navn="Øst", geometri=AWAY),
            ],
            "Sogneinddeling": [row("s1", sognekode="7001", navn="Glas", geometri=HOME)],
            "Retskreds": [
                row("c1", myndighedskode="1101", navn="Vestre Ret", geometri=WEST),
                row("c2", myndighedskode="1102", navn="Østre Ret", geometri=EAST),
            ],
        },
        "MAT": {
            "Ejerlav": [in_force("77", ejerlavskode=77, ejerlavsnavn="Glas By", geometri=HOME)],
            "Jordstykke": [parcel(1, "0999"), parcel(2, 998)],
            "Lodflade": [
                in_force("l1", jordstykkeLokalId="j1", geometri=square(640_000, 6_310_000, 9)),
                in_force("l2", jordstykkeLokalId="j2", geometri=square(701_000, 6_310_000, 9)),
            ],
            "SamletFastEjendom": [in_force(f"e{n}", BFEnummer=100 + n) for n in (1, 2)],
        },
        "DS": {
            "Soe": [
                row("p1", objectid="1", soetype="sø", geometri=square(640_100, 6_310_100, 50)),
                row("p2", objectid="2", soetype="sø", geometri="POINT(701000 6310000)"),
            ],
            "Vej": [],
            "Stednavn": [{"objectid": 9, "navngivetSted_objectid": "1", "skrivemaade": "Blanksø"}],
        },
        "BBR": {
            "Bygning": [
                row("b1", husnummer="h11", byg021BygningensAnvendelse="120", **building)
                | {"byg026Opfoerelsesaar": 1931, "byg033Tagdækningsmateriale": "77"},
                row("b2", husnummer="h11", **building | {"status": "10"}),
                row("b3", byg021BygningensAnvendelse="140", **building),
                row("b4", **building | {"kommunekode": "0998"}),
            ],
            "Opgang": [row("o", adgangFraHusnummer="h12", bygning="b3", **building)],
            "Enhed": [
                row("u", adresseIdentificerer="a12", opgang="o", enh031AntalVærelser=3, **building)
            ],
        },
    }


def publish(files, register, generation, entities, *, total=True, **options):
    kind = {"typeOfData": "Current"} if total else {}
    return {
        entity: files.add(
            entity, rows, generation, total=total, register=register, **kind | options
        )
        for entity, rows in entities.items()
    }


def publish_all(simulator):
    """Generation 10 of DAR and of each other register. Returns the simulator."""
    rows = made_up_rows()
    for entrance in rows["Husnummer"]:
        entrance |= {"sogneinddeling": "s1", "jordstykke": "j1"}
    simulator.publish(10, rows, total=True)
    for register, entities in made_up().items():
        publish(simulator, register, 10, entities)
    return simulator
