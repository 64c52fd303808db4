"""Runs Python code in a subprocess."""

import contextlib
import io
import multiprocessing
import os
import subprocess
import sys
import textwrap
from multiprocessing import forkserver
from pathlib import Path

ROOT_DIRECTORY = Path(__file__).parents[2]
TIMEOUT_SECONDS = 300

# Importing these takes seconds, so a fork server does it once. They must not import gbdt, which
# reads its environment variables when it is loaded.
PRELOADED_MODULES = ["dask.dataframe", "distributed", "pytest", "sklearn.ensemble"]


def start_fork_server():
    """Returns the context of the fork server, which all processes of that start method share."""
    forkserver.set_forkserver_preload(PRELOADED_MODULES)
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def run_python(code, **environment):
    """Runs `code` in a new interpreter and returns its stripped stdout."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        cwd=ROOT_DIRECTORY,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return result.stdout.strip()


def run_preloaded_python(code, **environment):
    """Like `run_python`, but faster, because pandas and scikit-learn are already imported."""
    if sys.platform == "win32":  # Windows has no fork server
        return run_python(code, **environment)
    context = start_fork_server()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(
        target=_execute_code, args=(textwrap.dedent(code), os.environ | environment, sender)
    )
    with receiver, sender:
        process.start()
        try:
            process.join(TIMEOUT_SECONDS)
            if process.exitcode != 0:
                raise RuntimeError(f"the subprocess has exit code {process.exitcode}: see stderr")
            return receiver.recv()
        finally:
            process.kill()


def _execute_code(code, environment, sender):
    assert "gbdt" not in sys.modules
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(ROOT_DIRECTORY)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {"__name__": "__main__"})
    sender.send(output.getvalue().strip())
