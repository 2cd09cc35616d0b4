import pytest

from daemon.demo import town

STREETS = {  # by postcode: even numbers are in Spejlby, odd ones in Skinkøbing
    10: "Sankt Müllers Boulevard",
    11: "Spejlvej",
    12: "Spejdvej",
    14: "10. Februar Vej",
    16: "Glasgade",
    18: "Sdr. Ringvej",
}


@pytest.fixture
def synced(spejl, dawa, register):
    changes = []
    for index, name in STREETS.items():
        changes.append(("vejstykke", "insert", town.street(index, name)))
        for number in 1, 21:
            changes.append(("adgangsadresse", "insert", town.entrance(index, number)))
            changes.append(("adresse", "insert", town.address(index, number)))
    changes.append(("adgangsadresse", "insert", town.entrance(0, 30) | {"husnr": "1A"}))
    changes.append(("adresse", "insert", town.address(0, 30)))
    changes += [("adresse", "insert", town.address(16, 21, *u)) for u in (("1", None), (None, "1"))]
    register.commit(changes)
    spejl("sync")
