"""Runs trainings in the tests' own process, because importing a framework takes longer than any of them."""

import contextlib
import io
import json
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from harness import CONTINUE, LEAVE, PACKAGE, ScriptTest

EXAMPLES = PACKAGE.parent / "examples"
# Where e2e/scripts/install.sh puts them.
INSTALLED = Path(sys.prefix).parent / "frameworks"
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
os.environ.update(OFFLINE)
INITIAL = {"CULTIVAR_RESTORE_IS_INITIAL": "1"}
sys.path[1:1] = [str(PACKAGE / "src"), str(INSTALLED)]


def reports(agent):
    return [request["report"] for request in agent.requests if "report" in request]


class FrameworkTest(ScriptTest):
    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def leaves_after(self, iterations):
        """Replies that want only that iteration's checkpoint, and the folder that it goes to."""
        saved = self.new_folder()
        return [*[CONTINUE] * (iterations - 1), {"save": {"dir": str(saved)}}, LEAVE], saved

    def interrupt(self):
        (self.folder / "interrupt").touch()

    @contextlib.contextmanager
    def trial(self, replies=(CONTINUE,) * 50, restore=None, params=None, **variables):
        """One run of a trial, whose agent it gives."""
        agent = self.agent(*replies)
        self.output = self.new_folder()
        (self.folder / "interrupt").unlink(missing_ok=True)
        variables |= {
            "CULTIVAR_SOCKET": agent.path,
            "CULTIVAR_PARAMS": json.dumps(params or {}),
            "CULTIVAR_RESTORE_DIR": str(restore or ""),
            "CULTIVAR_OUTPUT_DIR": str(self.output),
            "CULTIVAR_INTERRUPT_FILE": str(self.folder / "interrupt"),
        }
        logging.disable(logging.WARNING)
        self.addCleanup(logging.disable, logging.NOTSET)
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, variables))
            stack.enter_context(mock.patch("cultivar._process._current", None))
            stack.enter_context(contextlib.chdir(self.output))
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            yield agent

    @contextlib.contextmanager
    def optimizer_steps(self, interrupt_at=None):
        """Gives a list of the first group's settings as each step really used them."""
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        steps = []

        def note(optimizer, *_):
            steps.append({name: value for name, value in optimizer.param_groups[0].items() if name != "params"})
            if len(steps) == interrupt_at:
                self.interrupt()

        with register_optimizer_step_pre_hook(note):
            yield steps
