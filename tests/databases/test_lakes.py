"""Delta Lake, Iceberg, and an S3-compatible server."""

import io
import time
from datetime import UTC, datetime
from decimal import Decimal

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from signoff.errors import SignoffError
from tests.databases.reading import compare_table, opened, relation, stage, values

AMOUNT = Decimal("123456789012345678.00000000000000000001")
ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "amount": pa.array([AMOUNT, None, 0], pa.decimal128(38, 20)),
        "at": pa.array([datetime(2026, 1, 2, 3, 4, 5, 6, UTC)] * 3, pa.timestamp("us", "UTC")),
        "region": ["a/b", "", None],
    }
)


def between_commits():
    time.sleep(0.02)
    moment = datetime.now(UTC).isoformat()
    time.sleep(0.02)
    return moment


class Delta:
    def __init__(self, folder):
        self.url = folder / "lake"
        deltalake.write_deltalake(self.url / "t", ROWS)
        self.first = "0"

    def delete(self):
        deltalake.DeltaTable(self.url / "t").delete("id = 2")


class Iceberg:
    def __init__(self, folder):
        from pyiceberg.catalog import load_catalog

        catalog = load_catalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        catalog.create_namespace("lake")
        self.table = catalog.create_table("lake.t", ROWS.schema)
        self.table.append(ROWS)
        self.url, self.first = folder / "lake", str(self.table.current_snapshot().snapshot_id)

    def delete(self):
        self.table.delete("id = 2")


class IcebergInCatalog(Iceberg):
    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"iceberg://test/lake?uri=sqlite:///{folder}/catalog.db"


@pytest.fixture(params=[Delta, Iceberg, IcebergInCatalog])
def lake(request, tmp_path):
    return request.param(tmp_path)


@pytest.fixture
def parquet(tmp_path):
    pq.write_table(ROWS, tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_the_latest_version_is_read_unless_one_is_pinned(lake, parquet, tmp_path):
    moment = between_commits()
    lake.delete()
    assert compare_table(parquet, lake.url, tmp_path).counts == {"missing_target": 1}
    for version in (lake.first, moment):
        result = compare_table(parquet, lake.url, tmp_path, target={"table": "t", "version": version})
        assert (result.verdict, result.sides["target"].position.split()[1]) == ("pass", lake.first)


@pytest.mark.parametrize("version", ["99", "2001-01-01T00:00:00Z", "2026-01-01", "latest"])
def test_a_version_that_does_not_exist_is_not_replaced_by_another(lake, version, tmp_path):
    with opened(lake.url) as source, pytest.raises(SignoffError, match=r"no (version|snapshot)"):
        stage(source, "t", tmp_path, version=version)


def test_a_table_stays_at_the_version_that_was_first_seen(lake, tmp_path):
    with opened(lake.url) as source:
        assert [column.type for column in source.describe(relation("t")).columns] == [
            "integer", "decimal", "timestamptz", "text",
        ]  # fmt: skip
        lake.delete()
        staged = stage(source, "SELECT id, amount FROM t", tmp_path, exclude=["id = 3"])
    assert (staged.rows, staged.excluded, set(values(staged, "amount"))) == (3, {"x0": 1}, {AMOUNT, None})


def test_only_the_same_version_is_the_same_source(lake, tmp_path):
    pinned = {"table": "t", "version": lake.first}
    assert compare_table(lake.url, lake.url, tmp_path, source=pinned).counts == {"same_source": 1}
    lake.delete()
    assert compare_table(lake.url, lake.url, tmp_path, source=pinned).counts == {"missing_target": 1}


def test_resuming_reuses_the_copy_of_the_same_version_only(lake, tmp_path):
    def reused():
        with opened(lake.url) as source:
            return stage(source, "t", tmp_path, resume=True).partitions[0].reused

    assert [reused(), reused()] == [False, True]
    lake.delete()
    assert not reused()


def test_a_lost_data_file_is_no_short_table(lake, tmp_path):
    next((tmp_path / "lake").rglob("*.parquet")).unlink()
    with opened(lake.url) as source, pytest.raises(SignoffError, match="cannot be read"):
        stage(source, "t", tmp_path)


def test_delta_partitions_and_plain_files_beside_them(tmp_path):
    deltalake.write_deltalake(tmp_path / "lake/t", ROWS, partition_by=["id"])
    (tmp_path / "lake/s.csv").write_text("id\n1\n2\n3\n")
    result = compare_table(
        tmp_path / "lake", tmp_path / "lake/t", tmp_path, source="s", target={"query": "SELECT id FROM t"}
    )
    assert (result.verdict, result.rows_compared) == ("pass", 3)


def test_iceberg_by_metadata_file_and_after_a_rename(tmp_path):
    lake = Iceberg(tmp_path)
    with lake.table.update_schema() as update:
        update.rename_column("region", "area")
    with opened(lake.table.metadata_location.removeprefix("file://")) as source:
        assert values(stage(source, "t", tmp_path), "area") == ["a/b", "", None]
        assert stage(source, "t", tmp_path, version=lake.first).columns[-1].name == "region"


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(endpoint, tmp_path):
    return Bucket(endpoint, f"bucket-{abs(hash(tmp_path))}")


class Bucket:
    def __init__(self, endpoint, name):
        self.endpoint, self.name = endpoint, name
        self.files = fs.S3FileSystem(
            access_key="key", secret_key="s3cret", region="us-east-1", endpoint_override=endpoint,
            allow_bucket_creation=True,
        )  # fmt: skip
        self.files.create_dir(name)

    def url(self, prefix):
        return f"s3://key:s3cret@{self.name}/{prefix}?endpoint={self.endpoint}&region=us-east-1"

    def put(self, key, table):
        content = io.BytesIO()
        pq.write_table(table, content)
        with self.files.open_output_stream(f"{self.name}/{key}") as stream:
            stream.write(content.getvalue() if key.endswith(".parquet") else b"")


def test_parquet_objects_in_every_layout(bucket, parquet, tmp_path):
    bucket.put("one/t.parquet", ROWS)
    bucket.put("many/t/_SUCCESS", ROWS)
    for n in range(3):
        bucket.put(f"many/t/id={n + 1}/part-0.parquet", ROWS.slice(n, 1).drop_columns("id"))
    for prefix in ("one", "one/t.parquet", "many/", "many/t"):
        result = compare_table(parquet, bucket.url(prefix), tmp_path)
        assert (result.error, result.verdict, result.rows_compared) == (None, "pass", 3)
        assert "s3cret" not in result.model_dump_json()
    assert compare_table(bucket.url("many"), bucket.url("many/t"), tmp_path).counts == {"same_source": 1}


def test_objects_that_change_during_a_run_are_an_error(bucket, tmp_path):
    bucket.put("t/part-0.parquet", ROWS)
    with opened(bucket.url("")) as source:
        source.describe(relation("t"))
        bucket.put("t/part-1.parquet", ROWS)
        with pytest.raises(SignoffError, match="changed during the run"):
            stage(source, "t", tmp_path)


def test_a_prefix_without_objects(bucket):
    with opened(bucket.url("nothing")) as source, pytest.raises(SignoffError, match="there is nothing at s3://bucket-"):
        source.tables()


def test_delta_in_a_bucket(bucket, parquet, tmp_path):
    lake = Delta(tmp_path)
    lake.delete()
    fs.copy_files(str(lake.url), bucket.name, destination_filesystem=bucket.files)
    assert compare_table(parquet, bucket.url(""), tmp_path).counts == {"missing_target": 1}


def test_iceberg_in_a_bucket(bucket, parquet, tmp_path):
    from pyiceberg.catalog import load_catalog

    access = {"access-key-id": "key", "secret-access-key": "s3cret", "region": "us-east-1", "endpoint": bucket.endpoint}
    properties = {f"s3.{name}": value for name, value in access.items()}
    catalog = load_catalog(
        "test", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=f"s3://{bucket.name}", **properties
    )
    catalog.create_namespace("lake")
    catalog.create_table("lake.t", ROWS.schema).append(ROWS)
    assert compare_table(parquet, bucket.url("lake"), tmp_path).verdict == "pass"
