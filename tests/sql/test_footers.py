"""A side's footers are held until the run ends, so only a few small ones are kept."""

import gc

import pyarrow as pa
import pyarrow.parquet as pq

from signoff.sql.footers import Footers
from signoff.sql.session import open_engine


def test_only_small_footers_stay_in_memory(tmp_path):
    small, large, broken = files = [tmp_path / name for name in ("small", "large", "broken")]
    pq.write_table(pa.table({"id": range(3)}), small)
    pq.write_table(pa.table({"id": range(2000)}), large, row_group_size=1)
    broken.write_bytes(b"no Parquet")
    footers = Footers()
    assert [footer.num_rows for footer in footers.readable(files)] == [3, 2000]
    assert footers.get(small) is footers.get(small)
    assert footers.get(large) is not footers.get(large)


def test_a_run_leaves_no_footer_for_the_garbage_collector(sides):
    sides.load("id int, v text", "1, 'a'", "1, 'b'")
    gc.collect()
    before = {id(each) for each in gc.get_objects() if type(each) is pq.ParquetSchema}
    gc.disable()
    try:
        assert sides.compare().counts == {"value_mismatch": 1}
        assert {id(each) for each in gc.get_objects() if type(each) is pq.ParquetSchema} <= before
    finally:
        gc.enable()


def test_the_engine_keeps_footers_only_if_they_are_few(tmp_path):
    pq.write_table(pa.table({"id": range(2000)}), path := tmp_path / "large", row_group_size=1)
    for files, kept in (([path], True), ([path] * 20, False)):
        with open_engine(tmp_path, 2**27, files) as db:
            assert db.execute("SELECT current_setting('parquet_metadata_cache')").fetchall() == [(kept,)]
