"""Run signoff and its peers in turn on the same tables: uv run python benchmarks/run.py [WORK ...]

Every answer is checked. Times are medians of whole processes, with the files in the page cache where they fit.
"""

import argparse
import os
import platform
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
from tables import orders, pieces, write
from tools import HERE, Tools, installed, measure

sys.path.insert(0, str(HERE.parent))
from tests.servers import running_postgres

POSTGRES_COLUMNS = """id bigint PRIMARY KEY, customer_id int, amount numeric(18,2), tax numeric(18,4), weight float8,
    order_date date, created_at timestamp, is_paid boolean, status text, email text, address text, note text"""


class Bench:
    def __init__(self, root, rows, rounds):
        self.root, self.rows, self.rounds, self.tools = root, rows, rounds, Tools(root)
        self.right = True

    def race(self, title, runners, rounds=None):
        """`runners` maps a name to a call and its true answer. Ratios are to the first."""
        taken = [[run() for run, _ in runners.values()] for _ in range(rounds or self.rounds)]
        print(f"\n{title}")
        base = statistics.median(timings[0].seconds for timings in taken)
        for (name, (_, truth)), timings in zip(runners.items(), zip(*taken, strict=True), strict=True):
            seconds = statistics.median(timing.seconds for timing in timings)
            wrong = [timing.answer for timing in timings if timing.answer is None or truth not in (None, timing.answer)]
            self.right &= not (wrong and name.startswith("signoff"))
            verdict = f"WRONG: {wrong[0]}, not {truth}" if wrong else "right" if truth else ""
            peak = max(timing.peak for timing in timings) / 2**30
            print(f"  {name:34}{seconds:8.2f} s{peak:7.2f} GiB{seconds / base:8.2f}×  {verdict}", flush=True)

    def diff(self, tables):
        return partial(self.tools.diff, tables.file("source"), tables.file("target"), tables.key), tables.answer

    def official(self, tables):
        return lambda: self.tools.run(self.tools.project(tables)), tables.answer

    def peers(self, tables):
        names = {"DuckDB by hand": "duckdb"} | ({"datacompy on Polars": "datacompy"} if tables.key else {})
        return {name: (partial(self.tools.script, tool, tables), tables.answer) for name, tool in names.items()}

    def parquet(self):
        tables = orders(self.root, self.rows)
        ours = {"signoff diff": self.diff(tables), "signoff run": self.official(tables)}
        self.race(f"Parquet, {self.rows:,} rows", ours | self.peers(tables))

    def postgres(self):
        tables = orders(self.root, self.rows // 10, "csv")
        with running_postgres() as server:
            source, target = databases = [server.database(f"CREATE TABLE orders ({POSTGRES_COLUMNS})") for _ in "st"]
            for side, database in zip(("source", "target"), databases, strict=True):
                with (
                    database.connect() as connection,
                    connection.cursor().copy("COPY orders FROM STDIN CSV HEADER") as copy,
                ):
                    copy.write(tables.file(side).read_bytes())
                database.execute("VACUUM ANALYZE")
            ours = partial(self.tools.diff, source.url, target.url, tables.key, "--table", "orders")
            runners = {
                "signoff diff": ours,
                "signoff diff, in the database": partial(ours, "--compare", "in_database"),
                "reladiff": partial(self.tools.reladiff, source, target),
                "DVT": partial(self.tools.dvt, source, target),
            }
            self.race(
                f"PostgreSQL to PostgreSQL, {self.rows // 10:,} rows",
                {name: (run, tables.answer) for name, run in runners.items()},
            )

    def shapes(self):
        for shape, share in (("text-key", 5), ("keyless", 5), ("wide", 100), ("csv", 5)):
            tables = orders(self.root, self.rows // share, shape)
            self.race(
                f"{shape}, {self.rows // share:,} rows", {"signoff diff": self.diff(tables)} | self.peers(tables), 1
            )
        tables = pieces(self.root, 200 * 2_000, 200, as_tables=True)
        self.race("200 tables of 2,000 rows", {"signoff run": self.official(tables)} | self.peers(tables), 1)

    def different(self):
        tables = orders(self.root, self.rows, "all-different")
        self.race(
            f"Every row different, {self.rows:,} rows",
            {"signoff diff": self.diff(tables), "signoff run": self.official(tables)},
            1,
        )

    def growth(self):
        sizes = (self.rows // 10, self.rows, self.rows * 10)
        self.race("Growth", {f"signoff diff, {rows:,} rows": self.diff(orders(self.root, rows)) for rows in sizes}, 1)

    def rerun(self):
        tables = pieces(self.root, self.rows, 100, as_tables=False)
        file, kept = tables.folder / "target" / "orders" / "050.parquet", self.root / "kept.parquet"

        def second():
            shutil.copy(file, kept)
            write(
                file,
                f"SELECT * REPLACE (if(id = (SELECT min(id) FROM '{kept}'), 'edited', note) AS note) FROM '{kept}'",
            )
            try:
                return self.tools.run(self.root / "project")
            finally:
                kept.replace(file)

        changed, *others = tables.answer
        runners = {
            "signoff run, first": self.official(tables),
            "signoff run, one file changed": (second, (changed + 1, *others)),
        }
        self.race(f"A second run, {self.rows:,} rows in 100 files a side", runners)

    def spark(self):
        tables = orders(self.root, self.rows // 2)
        files = tables.file("source"), tables.file("target")
        on_spark = partial(
            Tools(self.root, "signoff-spark").diff, *files, tables.key, "--engine", "spark", "--memory", "6GiB"
        )
        self.race(
            f"Spark's local master, {self.rows // 2:,} rows",
            {"signoff diff": self.diff(tables), "signoff diff on Spark": (on_spark, tables.answer)},
            1,
        )

    def start(self):
        project = self.tools.project(orders(self.root, 10_000))
        self.tools.run(project)
        bare = partial(measure, [installed(self.root, "signoff") / "python", "-c", "import typer, pydantic"], str)
        runners = {
            f"signoff {word}": partial(self.tools.signoff, word, read=str, cwd=project)
            for word in ("--help", "check", "status")
        }
        self.race(
            "Start-up", {name: (run, None) for name, run in ({"import typer, pydantic": bare} | runners).items()}, 15
        )


WORKS = ("parquet", "postgres", "shapes", "different", "rerun", "start", "spark", "growth")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of {', '.join(WORKS)}; default: all")
    parser.add_argument("--rows", type=int, default=10_000_000, help="the other sizes follow from it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()) / "signoff-benchmark", help="kept for reuse"
    )
    given = parser.parse_args()
    if unknown := set(given.works) - set(WORKS):
        parser.error(f"there is no work `{min(unknown)}`")
    given.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.folder.resolve(), given.rows, given.rounds)
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, DuckDB {duckdb.__version__}"
    )
    for work in given.works or WORKS:
        getattr(bench, work)()
    sys.exit(0 if bench.right else 1)


if __name__ == "__main__":
    main()
