import shlex

from tests.support.web import Web


def test_the_demo_runs_twice_and_its_suggestions_work(spejl):
    spejl("demo")
    shown = spejl("demo").stdout
    for result in (
        "made up",
        "parsed: DK12345674/417",
        "review: its payment account differs",
        "Rye: 38.0 → 41.0",
        "Øster Spejlby",
        "9999 0001188420",
        "bills to bills.zip",
        "key: loaf",
    ):
        assert result in shown
    assert "0007654321" not in shown.partition("$ spejl due")[2]
    suggested = shown.partition("Try:\n")[2].partition("\n\n")[0]
    export, *commands = map(shlex.split, suggested.splitlines())
    last = shlex.split(shown.splitlines()[-1])
    page = Web(spejl, *last[1:]).get("bills")
    assert len(page.css(".plots")[0].css("rect.c1")) >= 24
    assert page.css(".plot .gap") and page.css(".plot .spike")
    spejl.environment.update([export[1].split("=")])
    assert len(commands) >= 3
    for command in commands:
        assert spejl(*command[1:]).stdout


def test_the_demo_keeps_out_of_a_folder_in_use(spejl):
    spejl("init")
    assert "not a demo's" in spejl.fails("demo", ".")
