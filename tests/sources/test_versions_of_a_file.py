"""Where only Spark can write, a file is a folder of versions."""

import pytest

from sparkfair.io import remote, storage


def test_superseded_versions_are_removed(spark, tmp_path):
    file = remote.ThroughSpark(spark, f"file:{tmp_path}/latest.html")
    for text in (b"old", b"new"):
        file.write(text, False)
    assert file.read() == b"new"
    assert [path.read_bytes() for path in tmp_path.rglob("part-*")] == [b"new\n"]
    with pytest.raises(OSError, match="folder"):
        remote.ThroughSpark(spark, f"file:{tmp_path}").write(b"onto a folder", False)
    file.delete()
    assert storage.list_files(tmp_path) == []


@pytest.mark.classic
def test_a_classic_session_takes_over_from_connect(spark, tmp_path):
    location = f"file:{tmp_path}/latest.html"
    remote.ThroughSpark(spark, location).write(b"old", False)
    file = remote.ThroughHadoop(spark, location)
    assert file.read() == b"old"
    file.write(b"new", False)
    assert (tmp_path / "latest.html").read_bytes() == b"new"
