import pytest

from dfs.cli import main


@pytest.fixture
def run(patients, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    patients.to_parquet("p.parquet")

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main(command.split())
        captured = capsys.readouterr()
        assert exit_info.value.code == status, captured.err
        return captured

    return run
