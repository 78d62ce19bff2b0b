"""Makes each lit file a pytest test, run by the real lit."""

import subprocess
import sys

import pytest


def pytest_collect_file(parent, file_path):
    if file_path.name.endswith((".mlir", ".filecheck.py")):
        return LitFile.from_parent(parent, path=file_path)
    return None


class LitFile(pytest.File):
    def collect(self):
        yield LitTest.from_parent(self, name="lit")


class LitTest(pytest.Item):
    def runtest(self):
        lit = [sys.executable, "-c", "from lit.main import main; main()", "-v", "-j1"]
        done = subprocess.run([*lit, self.path], capture_output=True, text=True)
        # lit also exits with 0 for a test that it did not run.
        if done.returncode != 0 or "\nPASS: " not in done.stdout:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, None, self.path.name
