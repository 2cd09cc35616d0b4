"""A worker's reply is another program's word, so it is validated and checked like any parser's."""

import msgspec

from daemon.parsing.base import Deferred, Forward, Outcome
from parsers.checks import check_result
from parsers.result import Bill, Result

MOST_PROBLEMS = 50
LONGEST_PROBLEM = 500


class Error(msgspec.Struct):
    error: str | None = None
    retry: bool = False


def read_reply(reply: bytes, sent: Forward) -> Outcome:
    try:
        if (said := msgspec.json.decode(reply, type=Error)).error is not None:
            problem = f"the worker failed: {said.error[:LONGEST_PROBLEM]}"
            return (
                Deferred(sent.supplier, problem)
                if said.retry
                else Result.failure(problem, sent.supplier)
            )
        result = msgspec.json.decode(reply, type=Result)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = f"the worker's reply is not valid: {error}"[:LONGEST_PROBLEM]
        return Result.failure(cause, sent.supplier)

    owners: list[Result | Bill] = [result, *result.bills]
    for owner in owners:
        owner.problems = [problem[:LONGEST_PROBLEM] for problem in owner.problems[:MOST_PROBLEMS]]
        owner.supplier_code = (owner.supplier_code or sent.supplier).upper()
    # A worker may give its doubts for the whole document only.
    if result.status == "review" and all(bill.status == "parsed" for bill in result.bills):
        for bill in result.bills:
            bill.status, bill.problems = "review", bill.problems or result.problems
    result.parser = result.parser or "remote worker"
    return check_result(result, sent.document()).with_problems(sent.problems)
