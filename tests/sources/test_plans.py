import pytest

from sparkfair.spark.internals import explained
from sparkfair.spark.plans import is_plain_scan, is_plain_text

PHOTON = """== Physical Plan ==
* ColumnarToRow (4)
+- PhotonResultStage (3)
   +- PhotonProject (2)
      +- PhotonScan parquet main.hr.hires (1)


(1) PhotonScan parquet main.hr.hires
Output [2]: [sex#1, hired#2]
Location: PreparedDeltaFileIndex [s3://udf-team/hires]

(2) PhotonProject
Input [2]: [sex#1, hired#2]
Arguments: [sex#1, DRAW AS hired#3]

(3) PhotonResultStage
Input [2]: [sex#1, hired#3]

(4) ColumnarToRow [codegen id : 1]
Input [2]: [sex#1, hired#3]


== Photon Explanation ==
The query is fully supported by Photon.
== Optimizer Statistics (table names per statistics state) ==
  missing = hires
"""


def test_photon():
    assert is_plain_text(PHOTON.replace("DRAW", "(NOT hired#2)"))
    assert not is_plain_text(PHOTON.replace("DRAW", "(rand(7) < 0.5)"))
    assert not is_plain_text(PHOTON.replace("PhotonProject", "PhotonGroupingAgg"))
    assert not is_plain_text("A plan in a form that is new")


@pytest.fixture(scope="module")
def frames(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("udf_subquery") / "t")
    spark.range(10).selectExpr("id", "id AS udf_score").write.parquet(path)
    table, wide = spark.read.parquet(path), [f"id + {i} AS c{i}" for i in range(30)]
    table.createOrReplaceTempView("planned")
    cached = table.groupBy("id").agg({"udf_score": "max"}).cache()
    yield {
        "a scan": (table.where("id > 1"), True),
        "a wide projection": (table.selectExpr(*wide, "udf_score"), True),
        "a union": (table.union(table), True),
        "a cache": (cached.where("id > 1"), True),
        "rand in the 31st column": (table.selectExpr(*wide, "rand() AS r"), False),
        "row numbers": (table.selectExpr("monotonically_increasing_id() AS r"), False),
        "a random filter": (table.where("rand() < 0.5"), False),
        "a sample": (table.sample(0.5), False),
        "a limit": (table.limit(3), False),
        "a subquery": (spark.sql("SELECT * FROM planned WHERE id > (SELECT avg(id) FROM planned)"), False),
        "a join after a cache": (
            cached.select("id").union(table.join(table.selectExpr("id"), "id").select("id")),
            False,
        ),
    }
    cached.unpersist()


def test_plans(frames):
    expected = {name: plain for name, (_, plain) in frames.items()}
    assert {name: is_plain_scan(frame) for name, (frame, _) in frames.items()} == expected
    assert {name: is_plain_text(explained(frame, "formatted")) for name, (frame, _) in frames.items()} == expected
