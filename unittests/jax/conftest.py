import os
import subprocess

import jax
import pytest
from extension_kernels import KERNELS
from support import ROOT

from stablehlo_ext import jax as sx_jax
from stablehlo_ext.cli import gen


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The test extension's handlers, built with every warning as an error, and registered."""
    folder, sources = tmp_path_factory.mktemp("extension"), ROOT / "unittests"
    assert gen.main([str(sources / "extension_kernels.py"), "-o", str(folder / "kernels.h")]) == 0
    flags = "-std=c++17 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden".split()
    paths = ["-isystem", jax.ffi.include_dir(), "-I", folder, "-o", folder / "handlers.so"]
    command = [os.environ.get("CXX", "c++"), *flags, *paths, sources / "extension_handlers.cc"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    sx_jax.register(folder / "handlers.so", *KERNELS)
    return folder / "handlers.so"
