import os

import hypothesis
import pytest

import stablehlo_ext as sx
from stablehlo_ext import _bindings

os.environ.setdefault("JAX_PLATFORMS", "cpu")

# `--hypothesis-profile=fuzz` searches for minutes, and from a new seed each time.
_CALM = {"deadline": None, "database": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("quick", derandomize=True, max_examples=60, **_CALM)
hypothesis.settings.register_profile("fuzz", derandomize=False, max_examples=5000, **_CALM)
hypothesis.settings.load_profile("quick")

collect_ignore = ["upstream_mlir"] if _bindings.HAS_STABLEHLO else []


@pytest.fixture
def m():
    with sx.module() as module:
        yield module


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the tool in this process on `in.mlir`, and gives its status, output and errors."""
    from stablehlo_ext.cli import opt

    monkeypatch.chdir(tmp_path)

    def run(content, *flags):
        (tmp_path / "in.mlir").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return (opt.main(["in.mlir", *flags]), *capfd.readouterr())

    return run
