"""datacompy on Polars. Usage: FOLDER KEY..."""

import json
import sys
from pathlib import Path

import polars
from datacompy import PolarsCompare

folder, key = Path(sys.argv[1]), sys.argv[2:]
found = []
for file in sorted((folder / "source").iterdir()):
    read = polars.read_csv if file.suffix == ".csv" else polars.read_parquet
    compared = PolarsCompare(read(file), read(folder / "target" / file.name), join_columns=key)
    changed = len(compared.intersect_rows) - compared.count_matching_rows()
    found.append((changed, len(compared.df1_unq_rows), len(compared.df2_unq_rows)))
print(json.dumps([sum(counts) for counts in zip(*found, strict=True)]))
