"""Plans and tables that need a platform or a jar which the tests lack. The plans are written in its format."""

from types import SimpleNamespace

import pytest

from imbal_spark._spark.pinning import table_versions
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.pinning.stability import StabilityCheck
from imbal_spark._spark.plan_text import PlanNode
from tests.support import bag

DELTA = "Location: PreparedDeltaFileIndex [s3://lake/payments]"
HIVE = "Scan hive db.t\nArguments: [x#1], HiveTableRelation [`db`.`t`, {}, Data Cols: [x#1], Partition Cols: []]"
AGGREGATE = "PhotonGroupingAgg\nInput [2]: [k#1, x#2]\nArguments: [k#1], [{}], [k#1, total#4], true"


def find_unstable_step(*nodes):
    text = "".join(f"\n\n({number}) {node}" for number, node in enumerate(nodes, 1))
    plan = f"== Physical Plan =={text}\n\n\n== Photon Explanation ==\nsomething(x#1) is not supported"
    check = StabilityCheck(is_connect=False, function_exists=lambda name: name == "`draw`")
    return check.find_unstable_step(plan, "")


@pytest.mark.parametrize(
    "node",
    [
        f"PhotonScan parquet main.db.t\n{DELTA}\nOptionalDataFilters: [hashedrelationcontains(k#1)]",
        "BatchScan lake.db.t\nOutput [1]: [x#1]\nlake.db.t (branch=null) [filters=x IS NOT NULL, groupedBy=]",
        "BatchScan lake.db.t\nOutput [1]: [x#1]\nIcebergScan(table=lake.db.t, schemaId=0, snapshotId=7, branch=null)",
        HIVE.format("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"),
        AGGREGATE.format("partial_count(1) AS count#3L, partial_max(x#2) AS max#4"),
        AGGREGATE.format("finalmerge_min(merge min#3) AS min(x#2)#4"),
        "PhotonShuffleExchangeSink\nArguments: hashpartitioning(k#1, 16)",
        "PhotonBroadcastHashJoin\nLeft keys [1]: [k#1]\nJoin condition: None",
        "PhotonProject\nInput [1]: [sum(x)#1]\nArguments: [round(sum(x)#1, 2) AS round(sum(x), 2)#2]",
    ],
)
def test_known_steps_are_trusted(node):
    assert find_unstable_step(node) is None


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (AGGREGATE.format("partial_count(1) AS count#3L, partial_sum(x#2) AS sum#4"), "partial_sum()"),
        (AGGREGATE.format("finalmerge_first(merge first#3, valueSet#5) AS first(x#2)()#4"), "finalmerge_first()"),
        ("PhotonTopK\nArguments: 5", "PhotonTopK"),
        ("PhotonSomethingNew", "PhotonSomethingNew"),
        ("Scan JDBCRelation(secret) [numPartitions=1]\nOutput [1]: [x#1]", "Scan JDBCRelation"),
        ("BatchScan parquet\nOutput [1]: [x#1]\n(Python)", "BatchScan parquet"),
        (HIVE.format("org.apache.hadoop.hive.hbase.HBaseSerDe"), "Scan hive"),
        (HIVE.format("org.apache.hadoop.hive.ql.io.orc.OrcSerde") + ", [is_open(day#1)]", "is_open()"),
        (f"Scan parquet db.t\n{DELTA}\nPartitionFilters: [is_open(day#1)]", "is_open()"),
        ("Project\nOutput [1]: [HiveSimpleUDF#com.acme.Rate(EUR) AS r#2]", "HiveSimpleUDF#com.acme.Rate()"),
        ("Project\nOutput [1]: [abs(ai_query(model, text#1)) AS r#2]", "ai_query()"),
        ("Project\nOutput [1]: [draw(6) AS draw(6)#2]", "draw()"),
    ],
)
def test_other_steps_are_not(node, reason):
    assert find_unstable_step("PhotonRange", node) == reason


def test_a_plan_without_nodes_is_not_trusted():
    assert find_unstable_step()


@pytest.mark.parametrize(
    ("title", "details"),
    [
        ("Scan parquet spark_catalog.default.versioned", DELTA),
        ("BatchScan spark_catalog.default.versioned", "IcebergScan(table=versioned, schemaId=0, snapshotId=7)"),
    ],
    ids=["Delta", "Iceberg"],
)
def test_only_a_whole_table_is_read_again_at_one_version(spark, monkeypatch, title, details):
    """A Parquet table stands for the newest version, and a mock of `sql` for the history and for version 7."""
    name = f"versioned_{title[:4].lower()}"
    spark.range(3).write.saveAsTable(name)
    quoted = f"`spark_catalog`.`default`.`{name}`"
    answers = {
        f"DESCRIBE HISTORY {quoted} LIMIT 1": SimpleNamespace(collect=lambda: [{"version": 7}]),
        f"SELECT * FROM {quoted} VERSION AS OF 7": spark.table(name).where("id = 0"),
    }
    scan = PlanNode(title.replace("versioned", name), details)
    monkeypatch.setattr(table_versions, "physical_nodes", lambda df: [scan])
    monkeypatch.setattr(type(spark), "sql", lambda session, query: answers[query])

    assert bag(pin(spark.table(name).toDF("c0"))) == {"(0,)": 1}
    assert bag(pin(spark.table(name).where("id = 2").toDF("c0"))) == {"(2,)": 1}
