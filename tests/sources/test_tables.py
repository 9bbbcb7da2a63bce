import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_df_equality

import sparkfair as sf
from sparkfair.io.opening import is_local, open_columns
from sparkfair.io.source import describe
from sparkfair.spark.failures import spark_errors
from sparkfair.spark.sessions import session
from sparkfair.spark.transfer import fetch


@pytest.fixture(params=["pandas", "arrow", pytest.param("spark", marks=pytest.mark.spark)])
def one_row(request):
    """Makes a table whose columns hold 0, 1, 2 and so on."""

    def make(*names):
        if request.param == "pandas":
            return pd.DataFrame([range(len(names))], columns=names)
        if request.param == "arrow":
            return pa.table([[i] for i in range(len(names))], names)
        return request.getfixturevalue("spark").range(1).selectExpr(*map(str, range(len(names)))).toDF(*names)

    return make


def value(table, name):
    opened = open_columns(table, [name])
    return np.asarray((opened if is_local(opened) else fetch(opened.select(name)))[name])[0]


def test_names_match_exactly_or_else_loosely(one_row):
    table = one_row("sex", "Sex", " Race ", "x", "x")
    assert [value(table, name) for name in ("sex", "Sex", "race")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "message"), [("SEX", "Spell it exactly"), ("x", "Rename or drop"), ("rase", "Did you mean 'race'")]
)
def test_unclear_names(one_row, name, message):
    with pytest.raises(sf.DataError, match=message):
        open_columns(one_row("sex", "Sex", "race", "x", "x"), [name])


def test_pandas_columns_that_are_numbered():
    assert value(pd.DataFrame([[5, 6]]), "1") == 6


def test_read_takes_tables_in_memory(spark):
    table = pd.DataFrame({"Sex": ["F", np.nan], "band": pd.Categorical(["a", "b"]), "n": np.array([1, 2], "uint8")})
    expected = spark.createDataFrame([("F", "a", 1), (None, "b", 2)], "sex string, band string, n long")
    assert_df_equality(sf.read(table, ["sex"]), expected)
    assert sf.read(pa.table({"sex": ["F"]})[:0]).dtypes == [("sex", "string")]
    assert sf.read(expected) is expected
    with pytest.raises(sf.DataError, match="one type"):
        sf.read(pd.DataFrame({"x": [1, "a"]}))


def test_a_stream_is_refused(spark):
    with pytest.raises(sf.DataError, match="stream"):
        sf.read(spark.readStream.format("rate").load())


@pytest.mark.parametrize("data", [None, 5, {"sex": ["F"]}, [{"sex": "F"}], pd.Series([1]), np.zeros(2), ""])
def test_what_is_not_data(data):
    with pytest.raises(sf.OptionError, match="Give"):
        open_columns(data, ["sex"])


def test_fetch_keeps_types_and_leaves_the_session_alone(spark):
    before = spark.sql("SET").collect()
    frame = spark.sql("SELECT * FROM VALUES (9007199254740993L, 'é'), (NULL, NULL) AS t(n, s)")
    assert fetch(frame).to_pydict() == {"n": [2**53 + 1, None], "s": ["é", None]}
    assert fetch(frame.where("n = 0")).schema.types == [pa.int64(), pa.string()]
    assert session() is spark
    assert spark.sql("SET").collect() == before


def test_failures_that_input_did_not_cause_pass_through(spark):
    with pytest.raises(Exception, match="UNRESOLVED_ROUTINE") as caught, spark_errors():
        spark.sql("SELECT no_such_function(1)").collect()
    assert not isinstance(caught.value, sf.SparkfairError)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("s3a://KEY:se/cr@et@bucket/loans", "s3a://bucket/loans"),
        ("https://token@store.example/t.csv?sig=secret&x=1", "https://store.example/t.csv"),
        ("abfss://box@account.example/loans/day=?", "abfss://box@account.example/loans/day=?"),
        (sf.Source("jdbc:oracle:thin:me/secret@db", "jdbc"), "jdbc:oracle"),
        (sf.Source("", "jdbc", {"password": "secret"}), "jdbc"),
        (sf.Source(["a.csv", "b.csv"], where="x > 1"), "a.csv and 1 more where x > 1"),
        (pd.DataFrame(), "pandas DataFrame"),
    ],
)
def test_describe_holds_no_credentials(data, expected):
    assert describe(data) == expected
    assert isinstance(data, str) or "secret" not in repr(data)
