"""People browse and sign on a shared server while runs land: python -m benchmarks.browsing [PEOPLE [SECONDS]]

The server is the real command, in a clone of its own, on loopback. Each person owns a contract, opens a page every
second or two, and signs what awaits her. She sends each form twice at once, and answers both. Meanwhile another clone
runs the contracts and pushes. It fails on any error, and on anything that is signed twice.
"""

import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

from signoff.store.reader import read_evidence
from tests.web.hosting import HostedTeam

_LINK = re.compile(r'<a href="([^"#]+\.html)"')


def browse(guest, contract, until, timings):
    chance, links = random.Random(contract), ["index.html"]
    review, signs_at = f"review-{contract}.html", time.monotonic() + chance.uniform(0, 60)
    while time.monotonic() < until:
        time.sleep(chance.uniform(1, 2))
        deciding = time.monotonic() > signs_at
        began = time.monotonic()
        page = guest.request(review if deciding else chance.choice(links))
        timings["page"].append(time.monotonic() - began)
        assert page.status == 200, page.text
        links = _LINK.findall(page.text)
        if deciding:
            signs_at = time.monotonic() + chance.uniform(10, 20)
            if offered := re.search(r'id="(approve|sign)"', page.text):
                sign_twice(guest, offered[1], review, timings)


def sign_twice(guest, act, review, timings):
    form, began = guest.form(act, page=review), time.monotonic()
    with ThreadPoolExecutor(2) as tabs:
        replies = list(tabs.map(lambda tab: tab.converse(review, form), [guest, copy(guest)]))
    seconds, told = time.monotonic() - began, guest.told(replies[0])
    # Others' decisions change which tables are signed off. She then reads the page again.
    is_stale = told.startswith("Nothing was signed: something changed while you were reading")
    timings["stale form" if is_stale else "signature"].append(seconds)
    assert replies[0] == replies[1] and (is_stale or re.match("Approved|Signed off", told)), (replies, told)


def land_runs(team, until):
    """Each contract, once it is approved, and then rehearsals of one that nobody owns."""
    landed = 0
    while time.monotonic() < until:
        due = next((each.id for each in standings(team) if each.approvals and not each.run), "sales")
        team.run(due)
        landed += 1
        time.sleep(1)
    return landed


def standings(team):
    return read_evidence(team.fetched().project).decision().contracts


def measure(folder, people=50, seconds=180):
    team, names = HostedTeam(folder), [f"c{number}" for number in range(people)]
    for number, name in enumerate(names):
        team.contract(id=name, title=f"Contract {number}", owners=[f"owner-{name}"], wave=str(number % 3))
    team.publish()
    command = [sys.executable, "-m", "signoff", "serve", "--shared", "--as", "server"]
    environment, timings = os.environ | team.environment("server"), defaultdict(list)
    with subprocess.Popen(command, cwd=team.host.root, env=environment, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            guests = [team.enrol(f"owner-{name}") for name in names]
            until = time.monotonic() + seconds
            with ThreadPoolExecutor(people + 1) as pool:
                runs = pool.submit(land_runs, team, until)
                visits = [pool.submit(browse, *pair, until, timings) for pair in zip(guests, names, strict=True)]
        finally:
            server.send_signal(signal.SIGINT)
    errors = [error for job in (runs, *visits) if (error := job.exception())]
    statements = [filed.statement for each in standings(team) for filed in each.history.statements]
    counts = Counter((each.by, each.type) for each in statements)
    twice = sum(count - 1 for count in counts.values())
    print(f"{people} people for {seconds} s: {runs.exception() or runs.result()} runs landed")
    print(f"signed: {dict(Counter(each.type for each in statements))}, of which twice: {twice}; errors: {len(errors)}")
    for what, times in timings.items():
        slow = sorted(times)[len(times) * 95 // 100]
        print(f"{len(times):,} {what}s: median {statistics.median(times):.2f} s, 95% within {slow:.2f} s")
    for error in errors[:5]:
        print(repr(error))
    print(faults := team.faults(), end="")
    return bool(errors or twice or faults)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(measure(Path(temporary), *map(int, sys.argv[1:])))
