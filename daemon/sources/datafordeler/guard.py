"""Which of a batch's losses count towards holding it. Others are ordinary, or were asked for."""

from collections.abc import Collection
from itertools import product

from daemon.sources.datafordeler.model import OF_THE_OLD_DAGI
from store.addresses.table.build import count_addresses
from store.extracts.diff import Tally
from store.register.periods import EARLIER
from store.sqlite.connection import Database
from store.write.batch import LossGuard


def of_files(tallies: dict[str, Tally]) -> dict[str, Tally]:
    """The tallies to judge when only the files are new, without the losses that are ordinary."""
    for name, tally in tallies.items():
        tally.blanked.pop("virkningTil", None)  # it comes and goes as periods end
        if name == "dar_adressepunkt":
            tally.blanked.pop(EARLIER, None)  # a point has it only until its next change
    addresses, localities = tallies.get("addresses"), tallies.get("dar_supplerendebynavn")
    if addresses and not (localities and localities.deleted):
        addresses.blanked.pop("locality", None)  # one edit takes it from a whole building
    entrances, of_replicas = tallies.get("dar_husnummer"), tallies.get("dawa_adgangsadresse")
    if entrances and of_replicas:  # they also lose those that are retired
        entrances.deleted = max(entrances.deleted, of_replicas.deleted)
    return {n: t for n, t in tallies.items() if not (n.endswith("_pending") or n[:5] == "dawa_")}


def of_entities(reloaded: Collection[str]) -> LossGuard:
    """For another register than DAR. The `reloaded` tables are new, or of another area."""

    def guard(tallies: dict[str, Tally]) -> dict[str, Tally]:
        for tally, field in product(tallies.values(), OF_THE_OLD_DAGI):
            tally.blanked.pop(field, None)
        return {name: tally for name, tally in of_files(tallies).items() if name not in reloaded}

    return guard


def of_new_settings(store: Database, area: Collection[str], *, is_first: bool) -> LossGuard:
    """For another source, model or area: only the addresses that should stay are judged."""
    before, staying = count_addresses(store), count_addresses(store, area)

    def guard(tallies: dict[str, Tally]) -> dict[str, Tally]:
        addresses = of_files(tallies)["addresses"]
        if is_first and addresses.deleted == before:  # no id is shared, so it is another register
            return {}
        addresses.deleted = max(0, addresses.deleted - (before - staying))
        if is_first:  # without DAGI it has fewer codes than DAWA had
            addresses.blanked.clear()
        return {"addresses": addresses}

    return guard
