import pytest

from shardwright.cluster import connect
from shardwright.model.findings import UsageError
from tests.support import run


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--cluster", "slrum"], "is not local, slurm"),
        (["--jobs", "4"], "--jobs has no effect with --cluster local"),
        (["--cluster", "tcp://127.0.0.1:1", "--memory", "4GB"], "--memory has no effect"),
        (["--memory", "16"], "Write it like 16GB"),
        (["--cluster", "slurm", "--queue", "a\nb"], "--queue must be"),
        (["--cluster", "slurm", "--account", "$(id)"], "--account must be"),
        (["--cluster", "slurm", "--walltime", "2h"], "such as 02:00:00"),
        (["--dashboard", "99999"], "PORT, HOST:PORT or off"),
        (["--report", "train.tar"], "must name an .html file"),
        (["--cluster", "tls://127.0.0.1:1"], "needs a certificate"),
        (["--cluster", __file__], "is not a scheduler file"),
    ],
)
def test_a_wrong_call_says_what_to_write_and_leaves_no_shard(clean_source, tmp_path, flags, advice):
    result = run("convert", clean_source, tmp_path / "out", *flags)
    assert (result.exit_code, advice in result.stderr) == (2, True), result.output
    assert not list(tmp_path.rglob("*.tar"))


def test_a_batch_system_that_is_not_installed_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="needs bsub"), connect("LSF"):
        pass


def test_a_cluster_object_is_told_from_a_client(client):
    with pytest.raises(UsageError, match=r"get_client\(\)"), connect(client.cluster):
        pass
