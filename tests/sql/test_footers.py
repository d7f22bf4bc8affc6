"""A side's footers are held until the run ends, so only a few small ones are kept."""

import gc

import pyarrow as pa
import pyarrow.parquet as pq

from signoff.sql import parquet_types
from signoff.sql.parquet_types import Footers


def test_only_small_footers_stay_in_memory(tmp_path):
    small, large, broken = files = [tmp_path / name for name in ("small", "large", "broken")]
    pq.write_table(pa.table({"id": range(3)}), small)
    pq.write_table(pa.table({"id": range(2000)}), large, row_group_size=1)
    broken.write_bytes(b"no Parquet")
    footers = Footers()
    assert [footer.num_rows for footer in footers.readable(files)] == [3, 2000]
    assert footers.get(small) is footers.get(small)
    assert footers.get(large) is not footers.get(large)


def test_footers_that_are_not_kept_do_not_pile_up(tmp_path, monkeypatch):
    pq.write_table(pa.table({"id": range(2000)}), path := tmp_path / "large", row_group_size=1)
    monkeypatch.setattr(parquet_types, "_GARBAGE_BYTES", 3 * pq.read_metadata(path).serialized_size)
    monkeypatch.setattr(Footers, "_dropped", 0)
    collections = []
    monkeypatch.setattr(gc, "collect", lambda: collections.append(True))
    assert [footer.schema.names for footer in Footers().readable([path] * 7)] == [["id"]] * 7
    assert len(collections) == 2
