"""From a dataDef to rows: indexes, breakAfter, substitution, scripts and filters."""

import pytest

TABLE = """<table>
<tr><th><th>Mon<th>Tue<th>Wed
<tr><td>Rye (1 kg)<td>10<td> <td>12
<tr><td>Total<td>20<td>null<td>22
<tr><td>Note<td>30<td>31
</table>"""
CELL = "tr:nth-child(%{item.index}) > :nth-child(%{dim.day.index})"
LABEL = {"name": "label", "selector": "tr:nth-child(%{index}) > td:nth-child(1)"}
DAY = {"name": "day", "selector": "th:nth-child(%{index})"}


@pytest.fixture
def table(folder):
    def define(item, *dims, selector=CELL, **rest):
        data_def = {"query": {"block": "table", "selector": selector}, "items": [item], **rest}
        folder.write("page.html", TABLE)
        folder.define(data_def | ({"dims": dims} if dims else {}))
        return folder

    return define


def test_the_last_axis_moves_fastest_and_reversed_bounds_are_swapped(table):
    job = table(LABEL | {"indexRange": "4-3", "index": 1}, DAY | {"indexRange": "3-4"})
    assert job.lines() == [
        "Total|Tue|not found",
        "Total|Wed|22",
        "Note|Tue|31",
        "Note|Wed|not found",
    ]


def test_blank_facts(table):
    job = table(LABEL | {"index": 2}, DAY | {"index": 3})
    assert job.lines() == ["Rye (1 kg)|Tue|-"]
    assert job.lines({"fact.blank.replaceWith": "0"}) == ["Rye (1 kg)|Tue|0"]
    assert job.lines({"fact.blank.replace": "false"}) == ["Rye (1 kg)|Tue|"]


def test_break_after_ends_with_the_matching_row_while_a_faster_axis_has_more(table):
    job = table(LABEL | {"index": 3, "breakAfter": ["Total"]}, DAY | {"indexRange": "2-3"})
    assert job.lines() == ["Total|Mon|20", "Total|Tue|not found"]


def test_break_after_overshoots_by_one_with_a_single_column(table):
    job = table(LABEL | {"indexRange": "3-", "breakAfter": ["Total"]}, DAY | {"index": 2})
    assert job.lines() == ["Total|Mon|20", "Note|Mon|30"]


def test_a_closed_bound_stays_for_the_series(table):
    job = table(LABEL | {"indexRange": "3-4"}, DAY | {"index": 2, "breakAfter": ["Mon"]})
    assert [line.split("|")[1] for line in job.lines()] == ["Mon", "Tue", "Mon", "Tue"]


def test_break_after_leaves_a_closed_range_alone(table):
    job = table(LABEL | {"indexRange": "2-4", "breakAfter": ["Rye (1 kg)"]}, DAY | {"index": 2})
    assert len(job.lines()) == 3


def test_running_off_the_table_fails_and_leaves_no_rows(table):
    result = table(LABEL | {"index": 2, "breakAfter": ["Sum"]}, DAY).run()
    assert "nothing was found at index 5" in result.errors[0]
    assert list(result.table) == list(result.lines()) == []


def test_an_open_range_is_capped(table):
    job = table({"name": "label", "selector": "th", "breakAfter": ["never"]}, selector="td")
    assert "met no `breakAfter` value in 10,000 indexes" in job.error()


@pytest.mark.parametrize(
    "item",
    [{"value": "v", "breakAfter": ["v"]}, {"match": "m", "indexRange": "1-"}],
)
def test_a_range_that_cannot_end_is_refused(table, item):
    assert "never ends" in table(LABEL | item, DAY, selector="td").problems()[0]


def test_open_ranges_end_where_the_table_does(table):
    job = table(LABEL | {"indexRange": "1-"}, DAY | {"indexRange": "2-"})
    closed = job.lines()
    assert closed[3:] == table(LABEL | {"indexRange": "2-4"}, DAY | {"indexRange": "2-4"}).lines()
    assert len(closed) == 12


@pytest.mark.parametrize(
    ("steps", "block", "selector"),
    [
        ("jsoupDefault", "li:nth-child(%{item.index})", "b"),
        ("htmlUnitDefault", "//ul", "normalize-space(li[%{item.index}]/b)"),
    ],
)
def test_an_open_range_passes_over_gaps_in_its_list(folder, steps, block, selector):
    entries = ["<li>heading", "<li><b>Rye</b>", *["<li>advertisement"] * 25, "<li><b>Oat</b>"]
    folder.write("page.html", f"<ul>{''.join(entries)}</ul>")
    item = {"name": "loaf", "value": "loaf", "indexRange": "1-"}
    data_def = {"query": {"block": block, "selector": selector}, "items": [item]}
    folder.define(data_def, task={"steps": steps})
    assert folder.lines() == ["loaf|Rye", "loaf|Oat"]
    assert "parser.maxOpenRange" in folder.error({"parser.maxOpenRange": "20"})


def test_a_huge_range_is_refused(table):
    assert "parser.maxRows" in table(LABEL | {"indexRange": "1-999999999"}, DAY).problems()[0]


def test_match_is_printed_without_backslashes_and_substituted_with_them(table):
    item = {"name": "rye", "match": r"Rye \(1 kg\)", "prefix": ["skipped"]}
    job = table(item, selector="td:matchesOwn(^%{item.match}$) + td")
    assert job.lines() == ["Rye (1 kg)|10"]


def test_prefixes_go_on_in_reverse_and_a_null_prints_as_null(table):
    item = LABEL | {"index": 3, "prefix": ["a", "b"]}
    job = table(item, DAY | {"index": 2}, {"name": "none", "prefix": ["x"]})
    assert job.lines() == ["baTotal|Mon|null|20"]


def test_a_value_from_further_left_is_substituted(table):
    job = table(LABEL | {"index": 4}, selector="td:containsOwn(%{item.label.value}) + td")
    assert job.lines() == ["Note|30"]


def test_an_explicit_fact_has_its_own_range_but_the_querys_selector(table):
    fact = {"name": "fact", "indexRange": "2-3", "selector": "th", "prefix": ["kr "]}
    selector = "tr:nth-child(4) > td:nth-child(%{fact.index})"
    job = table({"name": "i", "value": "i"}, selector=selector, facts=[fact])
    assert job.lines() == ["i|kr 30", "i|kr 31"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%{itemName} %{item.axisName} %{dim.order} %{fact.index}", "label item 7 1"),
        ("%%{index} 5% %s", "%{index} 5% %s"),
        ("%{item.match} %{item.value} %{dim.value}", "%{item.match} %{item.value} %{dim.value}"),
    ],
)
def test_substitution(folder, text, expected):
    folder.write("page.html", "<p>x")
    item = {"name": "label", "selector": f"string('{text}')"}
    dim = {"name": "later", "selector": "p", "order": 7}
    data_def = {"query": {"block": "//body"}, "items": [item], "dims": [dim]}
    folder.define(data_def, task={"steps": "htmlUnitDefault"})
    assert folder.lines() == [f"{expected}|x|not found"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("document.getFromDate()", "2026-03-04T05:06:07.000+0100"),
        (" configs.getRunDateTime(); ", "2026-03-04T05:06:07.000+0100"),
        ("configs.getRunDate()", "2026-03-04"),
        ("document.getUrl()", "page.html"),
        ("document.getGroup()", "g"),
        ("configs.getConfig('scoopi.fact.notFound.replaceWith')", "not found"),
        ("configs.getConfig('unset')", "Mon"),
    ],
)
def test_scripts(table, script, expected):
    job = table(LABEL | {"index": 2}, DAY | {"index": 2, "script": script})
    assert job.lines() == [f"Rye (1 kg)|{expected}|10"]


def test_the_run_time_can_be_pinned(table):
    job = table(LABEL | {"index": 2}, DAY | {"script": "document.getFromDate()"})
    settings = {"dateTimePattern": "dd.MM.yy HH:mm", "runDateTimeText": "24.12.20 18:00"}
    assert job.lines(settings) == ["Rye (1 kg)|24.12.20 18:00|Rye (1 kg)"]


@pytest.mark.parametrize(
    ("kind", "pattern", "kept"),
    [
        ("value", "Rye (1 kg)", ["Total", "Note"]),
        ("value", "To.*|N", ["Rye (1 kg)", "Note"]),
        ("match", " ", []),
    ],
)
def test_filters_hit_by_equality_or_whole_match(table, kind, pattern, kept):
    filters = [{"filter": {"type": kind, "pattern": pattern}}]
    job = table(LABEL | {"indexRange": "2-4", "filters": filters}, DAY)
    assert [row["item"] for row in job.run().table] == kept


def test_only_the_blank_filter_can_test_a_null(table):
    blank, other = ({"filter": {"type": "value", "pattern": p}} for p in (" ", "Total"))
    rows = LABEL | {"indexRange": "4-5"}
    assert "`label` is null" in table(rows | {"filters": [other]}, DAY).error()
    assert table(rows | {"filters": [blank, other]}, DAY).lines() == ["Note||Note"]


def test_a_runaway_pattern_fails_the_task(folder, monkeypatch):
    monkeypatch.setattr("pipelines.java.regexes.TIME_LIMIT", 0.05)
    folder.write("page.html", "<p>" + "a" * 99 + "!")
    query = {"block": "body", "selector": "p:matches(^(a|aa)+$)"}
    folder.define({"query": query, "items": [{"name": "i", "value": "i"}]})
    assert "the pattern `^(a|aa)+$` ran for over" in folder.error()
