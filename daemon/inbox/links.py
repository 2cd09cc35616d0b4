"""Linking bills to the register, also those that came before their address did."""

from daemon.inbox.ledger import open_documents
from daemon.inbox.tables import BILL_VERSIONS
from store import lookup
from store.addresses.match import Matcher
from store.database import Store


def link_bills(store: Store) -> None:
    matcher = Matcher(store)
    unlinked = lookup.distinct(store, BILL_VERSIONS, "service_address", unless="address_id")
    for text in unlinked:
        if address_id := matcher.sure_id(text):
            with open_documents(store) as ledger:
                for version in lookup.rows(store, BILL_VERSIONS, "arrival", service_address=text):
                    ledger.bills.link(version, address_id)
