import shlex


def test_the_demo_runs_twice_and_its_suggestions_work(spejl):
    spejl("demo")
    shown = spejl("demo").stdout
    assert "made up" in shown
    export, *commands = map(shlex.split, shown.partition("Try:\n")[2].splitlines())
    spejl.environment.update([export[1].split("=")])
    assert len(commands) >= 3
    for command in commands:
        assert spejl(*command[1:]).stdout


def test_the_demo_keeps_out_of_a_folder_in_use(spejl):
    spejl("init")
    assert "not a demo's" in spejl.fails("demo", ".")
