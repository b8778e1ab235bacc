import json

import pytest

from imbal_spark.cli.main import main


@pytest.fixture
def job(spark, capsys):
    """Runs a job in the shared session, and returns what --json prints. `job.log` is then its standard error."""

    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) is None
        captured = capsys.readouterr()
        run.log = captured.err
        return json.loads(captured.out)

    return run


@pytest.fixture
def failure(spark, capsys):
    """Runs a job that must fail, and returns its one message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, arguments)))
        captured = capsys.readouterr()
        assert caught.value.code
        assert not captured.out
        assert "Traceback" not in captured.err
        assert captured.err.splitlines()[-1].startswith("error: ")
        return captured.err.splitlines()[-1]

    return run


@pytest.fixture(scope="session")
def source(spark, tmp_path_factory):
    """A Parquet folder of 100 rows, 20 of them "yes". "wild" has one infinity, and "holed" one null."""
    path = tmp_path_factory.mktemp("source") / "rows.parquet"
    columns = ["id", "sin(id) AS x", "IF(id = 3, double('inf'), 0) AS wild", "nullif(id, 5) / 100 AS holed"]
    columns += ["IF(id < 20, 'yes', 'no') AS label", "1 - id / 100 AS probability", "'same' AS one"]
    spark.range(100).selectExpr(*columns).write.parquet(str(path))
    return path
