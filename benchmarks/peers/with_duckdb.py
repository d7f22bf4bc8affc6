"""A hand-written comparison: a check of the keys, then a full join. Usage: FOLDER KEY..."""

import json
import sys
from pathlib import Path

import duckdb

folder, key = Path(sys.argv[1]), sys.argv[2:]
db, found = duckdb.connect(), []
db.execute("SET enable_progress_bar = false")
for file in sorted((folder / "source").iterdir()):
    for view, side in (("s", "source"), ("t", "target")):
        db.execute(f"CREATE OR REPLACE VIEW {view} AS FROM '{folder / side / file.name}'")
    if not key:
        lone = "(SELECT count(*) FROM (FROM {} EXCEPT ALL FROM {}))"
        found.append(db.sql(f"SELECT 0, {lone.format('s', 't')}, {lone.format('t', 's')}").fetchall()[0])
        continue
    for side in "st":
        assert not db.sql(f"SELECT 1 FROM {side} GROUP BY {', '.join(key)} HAVING count(*) > 1").fetchall()
    differs = " OR ".join(f"s.{name} IS DISTINCT FROM t.{name}" for name in db.sql("FROM s").columns)
    in_s, in_t = (f"{side}.{key[0]} IS NOT NULL" for side in "st")
    counts = ", ".join(f"count(*) FILTER ({test})" for test in (f"{in_s} AND {in_t}", f"NOT {in_t}", f"NOT {in_s}"))
    same_key = " AND ".join(f"s.{name} = t.{name}" for name in key)
    found.append(db.sql(f"SELECT {counts} FROM s FULL JOIN t ON {same_key} WHERE {differs}").fetchall()[0])
print(json.dumps([sum(counts) for counts in zip(*found, strict=True)]))
