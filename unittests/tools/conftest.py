import pytest

from stablehlo_ext.tools import opt


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the tool in this process on `in.mlir`, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags):
        (tmp_path / "in.mlir").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return (opt.main(["in.mlir", *flags]), *capfd.readouterr())

    return run
