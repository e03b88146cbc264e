import pytest

from corate.storage.locations import open_folder
from tests.runs.conftest import corate  # noqa: F401
from tests.storage.serving import s3, s3_server  # noqa: F401


@pytest.fixture(params=["local", "memory", pytest.param("s3", marks=pytest.mark.server)])
def folder(request, tmp_path):
    """An empty folder on each kind of file system. fsspec's memory stands for its other stores."""
    if request.param == "s3":
        return open_folder(request.getfixturevalue("s3"))
    return open_folder(tmp_path if request.param == "local" else f"memory://{tmp_path.name}/data")


@pytest.fixture
def mounted(sc, tmp_path):
    """The test's folder as a Hadoop file system that only the JVM can read."""
    from corate.engine.spark.files import HadoopFolder
    from corate.engine.spark.private import hadoop_configuration

    table = tmp_path.name.replace("_", "")
    hadoop_configuration(sc).set(f"fs.viewfs.mounttable.{table}.link./data", tmp_path.as_uri())
    return HadoopFolder(sc, f"viewfs://{table}/data")
