"""Many cycles of every kind of work, after which nothing may have piled up."""

import os
import time
from pathlib import Path

from daemon.demo import town
from tests.support.bills import drop, hess
from tests.support.command import wait_for

JOB = (Path(town.__file__).parent / "pipelines" / "bakery.yml").read_text()


def usage(spejl, process):
    """The least of several looks, since a job that is running holds more."""
    looks = []
    for _ in range(10):
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        status = dict(line.split(":", 1) for line in lines)
        looks.append(
            {
                "kB": int(status["VmRSS"].split()[0]),
                "threads": int(status["Threads"]),
                "descriptors": len(list(Path(f"/proc/{process.pid}/fd").iterdir())),
                "WAL bytes": Path(f"{spejl.database}-wal").stat().st_size,
            }
        )
        time.sleep(0.03)
    return {name: min(look[name] for look in looks) for name in looks[0]}


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_memory_threads_descriptors_and_the_wal_stay_flat(spejl, dawa, register, long):
    def cycles(count):
        for _ in range(count):
            number = register.commit(
                [("vejstykke", "update", town.street(0, f"Vej {register.latest}"))]
            )
            drop(spejl, "a.json", hess(number))
            wait_for(lambda n=number: spejl.count("bills") == n - 1)
            wait_for(lambda n=number: spejl.count("vejstykke", f"navn = 'Vej {n - 1}'"))

    dawa.configure(schedule="30ms")
    (spejl.folder / "pipelines").mkdir()
    (spejl.folder / "pipelines" / "bakery.yml").write_text(JOB.replace("500ms", "100ms"))
    (spejl.folder / "bakery.html").write_text("<table><tr><th>Rye<td>1<tr><th>Spelt<td>2</table>")
    daemon = spejl.daemon()
    cycles(300 if long else 20)
    early = usage(spejl, daemon)
    cycles(3000 if long else 60)
    late = usage(spejl, daemon)
    print(f"\nearly: {early}\nlate:  {late}")
    assert late["kB"] < early["kB"] + 30_000
    assert late["threads"] <= early["threads"] + 4
    assert late["descriptors"] <= early["descriptors"] + 8
    assert late["WAL bytes"] < 17 << 20
    assert "Traceback" not in spejl.log()


def test_polls_that_find_nothing_do_not_grow_the_log(spejl, dawa, datafordeler, files, long):
    healthy, polls = dawa.respond, []
    dawa.respond = lambda request: polls.append(1) or healthy(request)
    datafordeler.configure(
        {"dawa": {"url": f"{dawa.url}/replikering", "schedule": "20ms"}}, schedule="20ms"
    )
    spejl("run", "--once")
    before = spejl.snapshot()
    daemon = spejl.daemon()
    for count in range(100, 3001 if long else 101, 100):
        wait_for(lambda count=count: len(polls) > count)
    assert spejl.snapshot() == before
    if long:  # a figure to read, not a test of speed
        daemon.terminate()
        daemon.wait()
        datafordeler.configure({"dawa": {"url": f"{dawa.url}/replikering"}})
        daemon = spejl.daemon()
        time.sleep(5)
        started = cpu_seconds(daemon)
        time.sleep(60)
        print(f"\nidle: {(cpu_seconds(daemon) - started) / 60:.2%} of a core")
