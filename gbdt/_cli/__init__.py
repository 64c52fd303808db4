"""The `gbdt` command. Each subcommand is implemented by the module of the same name.

`file_formats` chooses a `Source` for an input file. Delimited text passes through `dialect` (the
separator and the header), `tokenizer` (columns of strings), `type_sniffer` (each column's format)
and `value_formats` (typed columns).
"""

import errno
import gc
import importlib
import io
import os
import signal
import stat
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

from gbdt._cli.arguments import parse_arguments
from gbdt._cli.messages import UsageError, print_message

# Sent when the terminal closes. Windows also sends it for Ctrl+Break.
if sys.platform == "win32":
    _CONSOLE_SIGNAL = signal.SIGBREAK
else:
    _CONSOLE_SIGNAL = signal.SIGHUP


class _PandasBlocker:
    """An import hook. PyArrow imports pandas if it can, which takes longer than a small job."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the gbdt command does not use pandas", name=name)


class _WindowsPipe(io.FileIO):
    """Raises BrokenPipeError on a write to a pipe without a reader, which is EINVAL on Windows."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError from error
            raise


def command() -> NoReturn:
    """The process entry point: runs `main` and exits."""
    gc.set_threshold(200_000)  # collecting during imports would take a fifth of a small job's time
    sys.meta_path.insert(0, _PandasBlocker())
    if sys.stdout is not None:
        _configure_stdout()
    # All output is flushed. Finalization would wait for reader threads, and retry a failed write.
    os._exit(main())


def _configure_stdout() -> None:
    stream: object = sys.stdout.buffer
    if sys.platform == "win32" and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
        stream = _WindowsPipe(sys.stdout.fileno(), "w", closefd=False)
    if isinstance(stream, io.RawIOBase):
        # An unbuffered stream, as with PYTHONUNBUFFERED, would lose data after a short write.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(stream), sys.stdout.encoding)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may not encode every column name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _interrupt_on_termination():
            _run_subcommand(argv)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _report_error("interrupted", 130)
    except BrokenPipeError:
        return 0
    except UsageError as error:
        return _report_error(error, 2)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != "pyarrow":
            raise
        return _report_error("reading tables needs PyArrow: pip install pyarrow", 1)
    except OSError as error:
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except (ValueError, MemoryError) as error:
        return _report_error(str(error) or "out of memory", 1)
    return 0


def _run_subcommand(argv: Sequence[str] | None) -> None:
    try:
        arguments = parse_arguments(argv)
    except SystemExit:  # after --help
        return
    # Imported lazily, so that each command loads only the libraries that it uses.
    importlib.import_module(f"{__name__}.{arguments.command}").run_command(arguments)


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Turns termination signals into KeyboardInterrupt, so that the temporary file is removed.
    A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    with ExitStack() as stack:
        for signal_number in signal.SIGTERM, _CONSOLE_SIGNAL:
            is_main_thread = threading.current_thread() is threading.main_thread()
            if is_main_thread and signal.getsignal(signal_number) is signal.SIG_DFL:
                signal.signal(signal_number, signal.default_int_handler)
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield


def _report_error(cause: object, exit_code: int) -> int:
    with suppress(OSError):  # after SIGHUP, the terminal is closed
        print_message(f"gbdt: {cause}")
    return exit_code
