import pytest

from corate.cli import main


@pytest.fixture
def corate(capsys):
    """Run a command in this process, and give its exit status and all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run


@pytest.fixture
def night(corate, tmp_path):
    """Run the job on the test's ratings.csv, into its folder "out put"."""

    def run(*flags, command="nightly"):
        paths = ["--ratings", tmp_path / "ratings.csv", "--out", tmp_path / "out put"]
        return corate(command, *paths, *flags)

    return run
