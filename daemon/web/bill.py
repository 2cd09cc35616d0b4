"""One bill beside its document, and deciding about it."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from starlette.responses import Response

from daemon.inbox import corrections, reviewing
from daemon.web import documents, fields
from daemon.web.page_request import Notice, PageRequest
from store.addresses.rows import addresses_by_id
from store.bills import queries
from store.bills.merging.effective_bill import as_dismissed
from store.bills.merging.payees import ACCOUNT_FIELDS, has_doubted_account
from store.bills.reports import browsing
from store.bills.review import decisions
from store.bills.review.decisions import BillChanged, NoSuchBill, WrongFields
from store.errors import StoreError
from store.tables import Row, as_json


def show(request: PageRequest) -> Response:
    """The page of one bill."""
    return _page(request, 200, is_decided=bool(request.get("done")))


def decide(request: PageRequest) -> Response:
    """Make the form's decision. Only the fields that the person has changed are corrections."""
    typed = fields.typed(request)
    store, id_, who, token = (
        request.store,
        request.get("id"),
        request.site.who,
        request.posted("token"),
    )
    own = queries.documents_of_bill(store, id_)
    try:
        match request.posted("action"):
            case "approve":
                corrections.correct(store, id_, typed, who, token)
            case action if action.startswith("use "):
                decisions.approve(store, id_, who, token, action.removeprefix("use "))
            case "dismiss":
                decisions.dismiss(store, id_, who, token)
            case "undo":
                decisions.undo(store, id_, who, token)
            case _:
                raise Notice(400, "Nothing was changed", "The form names no decision.")
    except WrongFields as error:
        return _page(request, 422, typed=typed, wrong=error.fields)
    except BillChanged:
        return _page(request, 409, typed=typed)
    except StoreError as error:
        return _page(request, 409, typed=typed, fault=str(error))
    reviewing.follow_up(store, request.config, [id_])
    if not queries.has_versions(store, id_):  # it was typed in, and that is undone
        return request.go_to("document", id=min(own), undone=1)
    return request.go_to(
        "bill", id=id_, done=1, due=int("amount_due" in typed and "current_charges" not in typed)
    )


def _page(
    request: PageRequest,
    status: int,
    typed: Mapping[str, str] = {},
    wrong: Mapping[str, str] = {},
    **news: Any,
) -> Response:
    store = request.store
    try:
        state = decisions.bill_state(store, request.get("id"))
    except NoSuchBill:
        text = "Its document may have been forgotten, or a parser may have given it another id."
        raise Notice(404, "There is no such bill", text) from None
    # The form gets a new token, so it must say if the old one is outdated, whatever else is wrong.
    has_changed = status != 200 and request.posted("token") != state.token
    bill = state.bill or as_dismissed(state.versions, state.standing)
    values = _values(bill)
    problems = " ".join(bill["problems"]) if bill["status"] == "review" else ""
    doubted = values.keys() & re.findall(r"\w+", problems)
    if has_doubted_account(bill):
        doubted |= set(filter(values.get, ACCOUNT_FIELDS))
    lacks = [name for name in bill["lacks"] or () if values.get(name) == ""]
    sources = {v["document_id"]: queries.document(store, v["document_id"]) for v in state.versions}
    document = sources.get(request.get("document")) or sources.get(bill["document_id"])
    return request.render(
        "bill",
        409 if has_changed else status,
        has_changed=has_changed,
        cost_note=corrections.cost_note(state, ["amount_due"] if request.count("due") else []),
        state=state,
        bill=bill,
        lines=state.lines if state.bill else bill["lines"],
        values=values,
        typed=typed,
        wrong=wrong,
        corrected=state.standing["corrections"] if state.standing and bill.get("decision") else {},
        doubted=doubted,
        lacks=lacks,
        **fields.layout([*doubted, *lacks, *filter(values.get, values), *typed, *wrong]),
        sources=sources,
        address=addresses_by_id(store, [bill["address_id"]]).get(bill["address_id"]),
        to_review=browsing.next_to_review(store, state.id),
        waiting=queries.count_bills_under_review(store),
        **documents.beside(request, document, state.id),
        **_rival(request, bill),
        **news,
    )


def _rival(request: PageRequest, bill: Row) -> dict[str, Any]:
    """The other bill that a doubt names, such as one that this may repeat, to show beside it."""
    named = [word.rstrip(":,") for word in (bill.get("doubt") or "").split()]
    where = "id IN (SELECT value FROM json_each(?))"
    if not (rivals := queries.rows(request.store, "bills", where, [as_json(named)])):
        return {}
    rival = rivals[0]
    return {
        "rival": rival,
        "rival_values": _values(rival),
        "rival_pages": documents.pages_of(request, rival["document_id"], rival["id"]),
    }


def _values(bill: Row) -> dict[str, str]:
    return {name: _as_typed(bill, column) for name, column in corrections.FIELDS.items()}


def _as_typed(bill: Row, column: str) -> str:
    if (value := bill.get(column)) is None:
        return ""
    if column.endswith("_cents"):
        return f"{Decimal(value) / 100:.2f}"
    if column == "direct_debit":
        return "yes" if value else "no"
    return f"{float(value):.15g}" if column == "usage" else str(value)
