import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import run_python

import stablehlo_ext as sx
from stablehlo_ext.core.isolation import run_isolated

# The child writes its process ID to a pipe, and then stays busy in C with the GIL held.
BUSY = """
import sys
from stablehlo_ext.core.isolation import run_isolated
try:
    announce = f"import os; open({sys.argv[1]!r}, 'wb', 0).write(b'%d ' % os.getpid())"
    run_isolated("", exec, f"{announce}; sum(range(10**15))")
except KeyboardInterrupt:
    print(run_isolated("", abs, -7))
"""


def test_the_child_is_reused_and_replaced_after_a_crash():
    first = run_isolated("", os.getpid)
    assert first == run_isolated("", os.getpid) != os.getpid()
    with pytest.raises(sx.CrashError, match=r"the tool crashed \(SIGABRT.*last words"):
        run_isolated("the tool", exec, "import os; os.write(1, b'last words'); os.abort()")
    assert run_isolated("", os.getpid) != first


def test_an_exception_comes_back_and_the_child_stays():
    child = run_isolated("", os.getpid)
    with pytest.raises(ZeroDivisionError):
        run_isolated("", divmod, 1, 0)
    assert run_isolated("", os.getpid) == child


def wait_until_gone(pid):
    def is_running():
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    for _ in range(600):
        if not is_running():
            return
        time.sleep(0.05)
    os.kill(pid, signal.SIGKILL)
    pytest.fail("the child is still running")


@pytest.mark.parametrize(("stop", "last_line"), [(signal.SIGINT, "7\n"), (signal.SIGKILL, "")])
def test_a_busy_child_ends_on_ctrl_c_and_with_its_parent(tmp_path, stop, last_line):
    script = tmp_path / "no_main_guard.py"
    # A shell starts background jobs with Ctrl-C ignored.
    script.write_text("import signal; signal.signal(2, signal.default_int_handler)" + BUSY)
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [sys.executable, script, pipe]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        child = int(pipe.read_text())
        parent.send_signal(stop)
        wait_until_gone(child)
        assert parent.stdout.read() == last_line


def test_a_fork_gets_a_child_of_its_own():
    assert (
        run_python("""
        import os
        from stablehlo_ext.core.isolation import run_isolated
        ours = run_isolated("", os.getpid)
        if (fork := os.fork()) == 0:
            raise SystemExit(run_isolated("", os.getpid) == ours)
        print(os.waitpid(fork, 0)[1], run_isolated("", os.getpid) == ours)
    """)
        == "0 True"
    )
