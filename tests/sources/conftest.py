import pytest

from sparkfair.io.opening import is_local, open_columns
from sparkfair.io.source import Source
from sparkfair.spark.transfer import fetch


@pytest.fixture(params=["local", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture
def rows(engine):
    """Reads some columns of a location with each engine in turn, and gives the rows in a fixed order."""

    def read(location, columns, **options):
        table = open_columns(Source(location, options=options, engine=engine), columns)
        assert is_local(table) == (engine == "local")
        table = table if is_local(table) else fetch(table.select(*(f"`{name}`" for name in columns)))
        return sorted(zip(*(table[name].to_pylist() for name in columns), strict=True), key=repr)

    return read
