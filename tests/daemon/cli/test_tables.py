import os
import pty
from contextlib import suppress


def on_terminal(spejl, *arguments, columns):
    screen, terminal = pty.openpty()
    spejl.environment |= {"COLUMNS": str(columns), "TERM": "xterm"}
    process, shown = spejl.start(*arguments, stdout=terminal, stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):  # which is how a terminal ends
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert process.wait() == 0
    return shown.decode()


def test_columns_line_up_whatever_the_letters(spejl, store):
    sql = "SELECT 'Ærø' AS a, 1 AS b UNION ALL VALUES ('東京', NULL), ('x' || char(10), x'00')"
    assert [line.rstrip() for line in spejl("query", sql).stdout.splitlines()] == [
        "a      b",
        "─" * 16,
        "Ærø    1",
        "東京",
        "x\\n    <1 bytes>",
    ]


def test_a_cell_is_wrapped_only_where_the_terminal_is_too_narrow(spejl, store):
    text = "one two three four five six seven eight nine ten"
    arguments = "query", f"SELECT 1, '{text}' AS words"
    assert text in on_terminal(spejl, *arguments, columns=100)
    narrow = on_terminal(spejl, *arguments, columns=30)
    assert text not in narrow
    assert all(word in narrow for word in text.split())


def test_a_workbook_shows_its_progress_on_a_terminal(spejl, store):
    sql = "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1200) SELECT i FROM n"
    assert "1,200" in on_terminal(spejl, "query", sql, "--xlsx", "out.xlsx", columns=80)
