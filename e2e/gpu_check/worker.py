"""Runs one check, in a process that can be killed: python -m gpu_check.worker CONTEXT_JSON SECONDS."""

import faulthandler
import importlib
import json
import os
import signal
import sys
import traceback

from . import processes
from .checks import CHECKS
from .context import CannotRun, Context, Failure
from .machine import Machine
from .report import Outcome


def attempt(context: Context) -> tuple[Outcome, str | None]:
    check = CHECKS[context.name]
    try:
        getattr(importlib.import_module(f"gpu_check.checks.{check.module}"), check.function)(context)
    except CannotRun as reason:
        return Outcome.SKIPPED, str(reason)
    except Failure as failure:
        return Outcome.FAILED, str(failure)
    except Exception as error:  # noqa: BLE001 - whatever goes wrong is this check's failure
        traceback.print_exc()
        return Outcome.FAILED, f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    return Outcome.OK, None


def main() -> None:
    fields = json.loads(sys.argv[1])
    context = Context(**fields | {"machine": Machine(**fields["machine"])})
    signal.signal(signal.SIGTERM, lambda *_: leave(1))
    processes.adopt_orphans()
    # For the log, just before the supervisor gives up.
    faulthandler.dump_traceback_later(max(float(sys.argv[2]) - 1, 1))
    outcome, reason = attempt(context)
    (context.folder / "outcome").write_text(json.dumps([outcome.value, reason]))
    leave(0)


def leave(code: int) -> None:
    processes.kill_descendants(os.getpid())
    # An orderly exit would wait for threads and compilers whose processes have just gone.
    os._exit(code)


if __name__ == "__main__":
    main()
