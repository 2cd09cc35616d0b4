"""The other names that a DAWA entity goes by."""

import re
import unicodedata

# The older API's table names. Its link tables follow one rule, in `older_name`.
_OLDER = {
    "postnummer": "postnumre",
    "vejstykke": "vejstykker",
    "adgangsadresse": "adgangsadresser",
    "adresse": "adresser",
}
_COUNTED_AS = {
    "vask_husnummer_historik": "vask_adgangsadresser",
    "vask_adresse_historik": "vask_adresser",
    "stednavntilknytning": "stedtilknytning",
}


def entity_name(name: str) -> str:
    """The entity meant by a name in the settings, which may be the older API's."""
    name = unicodedata.normalize("NFC", name.strip().lower())
    for entity, older in _OLDER.items():
        if name == older:
            return entity
    return re.sub(r"(tilknytning|relation)er$", r"\1", name)


def older_name(entity: str) -> str:
    """The name that an entity has in the replication API's older paths."""
    return _OLDER.get(entity) or re.sub(r"(tilknytning|relation)$", r"\1er", entity)


def counted_as(entity: str) -> str:
    """The name under which `transaktioner` counts an entity's events."""
    if entity.startswith("dar_"):
        return entity.replace("dar_", "dar1_", 1)
    if entity.startswith("bbr_"):
        return entity.replace("_aktuel", "_current").replace("_historik", "_history")
    return _COUNTED_AS.get(entity, entity)
