"""Time the scorecard on a short ledger and on a long one: python benchmarks/scorecard.py [RUNS RUNS]

Each ledger has a real `signoff serve` of its own. A load is one HTTP request for the whole page. The loads are spread
over more time than the server lets pass between two looks at old files, so the mean includes those looks.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from ledger import GIT, build

from signoff.workflow.explain import explain

SECONDS = 25
CHANGES = 5


@contextmanager
def serving(project):
    """Yield the scorecard's address, and the seconds from the command to its first load."""
    environment = os.environ | GIT | {"SIGNOFF_HOME": str(project.root.parent / "home")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "signoff", "serve"], cwd=project.root, env=environment, **pipes
    ) as server:
        try:
            url = f"{server.stdout.readline().strip()}index.html"
            load(url)
            yield url, time.perf_counter() - began
        finally:
            server.terminate()


def load(url):
    opener = build_opener(ProxyHandler({}))
    began = time.perf_counter()
    with opener.open(url) as answer:
        page = answer.read().decode()
    taken = time.perf_counter() - began
    assert "Contract 9" in page and "does not verify" not in page
    return taken


def load_after_a_change(project, signer, url):
    explain(project, signer, "c0", "A stale price", "Reloaded")
    project.git.commit("Explain")
    return load(url)


def first_load(project):
    with serving(project) as (_, taken):
        return taken


def main(sizes):
    with tempfile.TemporaryDirectory(prefix="signoff-scorecard-") as folder, ExitStack() as servers:
        built = [build(Path(folder) / str(size), size) for size in sizes]
        times = {"start, never verified": [first_load(project) for project, _ in built]}
        urls, times["start"] = zip(*(servers.enter_context(serving(project)) for project, _ in built), strict=True)
        # In turn, so that other load on the machine falls on both alike.
        rounds, until = [], time.monotonic() + SECONDS
        while time.monotonic() < until:
            rounds.append([*map(load, urls)])
        for name, figure in (("median", statistics.median), ("mean", statistics.mean), ("slowest", max)):
            times[f"load, {name}"] = [*map(figure, zip(*rounds, strict=True))]
        changed = [
            [load_after_a_change(*each, url) for each, url in zip(built, urls, strict=True)] for _ in range(CHANGES)
        ]
        times["load after a change"] = [*map(statistics.median, zip(*changed, strict=True))]
    print(f"{'Milliseconds':24}" + "".join(f"{f'{size:,} runs':>14}" for size in sizes) + "   Ratio")
    for name, taken in times.items():
        print(f"{name:24}" + "".join(f"{each * 1000:14,.1f}" for each in taken) + f"{taken[-1] / taken[0]:8.1f}")
    print(f"{len(rounds):,} loads of each.")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [90, 9_000])
