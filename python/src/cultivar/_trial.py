"""A trial as its training process sees it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Union

from . import _environment, _metrics, _output, _params
from ._connection import Connection
from ._errors import AgentGone, Error, Leave

Save = Union[Callable[[Path], object], str, "os.PathLike[str]"]


class Trial:
    """Get one from `cultivar.run` or `cultivar.current`."""

    __module__ = "cultivar"

    name: str
    params: dict[str, Any]
    """Dotted names arrive nested. Apply parameters after loading a checkpoint, or a clone trains with its donor's."""
    seed: int
    """The same on every rank."""
    restore_is_initial: bool
    """Whether `restore_dir` is the Experiment's `initialCheckpoint`: take its weights, but not its count of epochs."""
    rank: int
    world_size: int
    output_dir: Path
    """This rank's own folder, which reaches the store and is back after a restart."""

    def __init__(self) -> None:
        _environment.adopt_own_rank()
        self.name = os.environ.get("CULTIVAR_TRIAL") or "local"
        self.params = _environment.table("CULTIVAR_PARAMS")
        self.seed = _environment.count("CULTIVAR_SEED", 0)
        self.rank = _environment.rank()
        self.world_size = _environment.count("WORLD_SIZE", 1)
        self.output_dir = _environment.path("CULTIVAR_OUTPUT_DIR") or Path()
        self._iteration = _environment.count("CULTIVAR_ITERATION", 0)
        self._first_iteration = self._iteration
        self._restore_dir = _environment.path("CULTIVAR_RESTORE_DIR")
        self._restore_ignored = self._restore_dir is not None
        self.restore_is_initial = bool(self._restore_dir) and os.environ.get("CULTIVAR_RESTORE_IS_INITIAL") == "1"
        self._interrupt_file = os.environ.get("CULTIVAR_INTERRUPT_FILE")
        socket = os.environ.get("CULTIVAR_SOCKET")
        self._agent = Connection(socket) if socket else None
        self._told_to_leave = False

    def __repr__(self) -> str:
        return f"<Trial {self.name} rank={self.rank} iteration={self._iteration} params={self.params}>"

    if not TYPE_CHECKING:

        def __getitem__(self, name: str) -> NoReturn:
            raise TypeError(f"a Trial is not its parameters: write trial.params[{name!r}]")

    @property
    def is_managed(self) -> bool:
        """Whether Cultivar started this process. If not, reports are printed and nothing is saved."""
        return self._agent is not None

    @property
    def iteration(self) -> int:
        """Iterations done: those of the restored checkpoint, and one for each report since."""
        return self._iteration

    @property
    def restore_dir(self) -> Path | None:
        """The checkpoint to go on from. If there is one and this was never read, the first report fails."""
        self._restore_ignored = False
        return self._restore_dir

    @property
    def interrupted(self) -> bool:
        """Whether the trial should `save_and_leave`. Costs one system call.

        Ranks may see it on different steps, so they must agree on it through a collective of their own.
        """
        return os.access(self._interrupt_file, os.F_OK) if self._interrupt_file else False

    def param(self, name: str, default: Any = _params.ABSENT) -> Any:
        """A parameter by the name that the Experiment gives it, such as `optimizer.lr`."""
        value = _params.find(self.params, name)
        if value is not _params.ABSENT:
            return _params.like(value, default)
        if default is _params.ABSENT:
            raise KeyError(f"there is no parameter {name!r}; the trial has {sorted(self.params)}")
        return default

    def report(self, metrics: Mapping[str, object], save: Save | None = None, *, last: bool = False) -> None:
        """Ends an iteration, and raises `Leave` if the trial is not to go on.

        `save` runs only if a checkpoint is wanted, and writes it into the empty folder that it is given. Or it is the path
        of a folder, which is copied if it is wanted. `last` says that no report will follow, so a checkpoint is wanted
        whatever the policy says.
        """
        self._check_may_report()
        offer = None if save is None else _offer(save)
        values = _metrics.collect(metrics)
        if self._agent is None:
            self._iteration += 1
            pairs = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
            _output.show(f"iteration {self._iteration}: {pairs}")
            return
        # So that the log is never more than an iteration behind.
        _output.flush()
        report = {"metrics": values, "offer": offer, "last": bool(last)}
        with self._agent:
            self._iteration += 1
            self._converse(self._agent, {"report": report}, save)
        if self._told_to_leave:
            raise Leave

    def save_and_leave(self, save: Save) -> NoReturn:
        """Saves an unscored checkpoint in the middle of an iteration, then raises `Leave`."""
        self._check_may_report()
        offer = _offer(save)
        if self._agent:
            with self._agent:
                self._converse(self._agent, {"saveAndLeave": {"offer": offer}}, save)
        self._told_to_leave = True
        raise Leave

    def _check_may_report(self) -> None:
        if self._restore_ignored:
            raise Error(
                f"a checkpoint waits in {self._restore_dir}, but the program never read trial.restore_dir; "
                "going on would lose that work"
            )
        if self._told_to_leave:
            raise Leave

    def _converse(self, agent: Connection, request: object, save: Save | None) -> None:
        reply = agent.ask(request)
        if callable(save) and isinstance(reply, dict) and "save" in reply:
            try:
                save(Path(_environment.native(reply["save"]["dir"])))
            except BaseException as error:
                # The program's own error is the cause, so it outranks both the verdict and an agent that has gone.
                try:
                    self._obey(agent, agent.ask({"saveFailed": {"cause": f"{type(error).__name__}: {error}"}}))
                except Error:
                    pass
                raise
            reply = agent.ask("saved")
        self._obey(agent, reply)

    def _obey(self, agent: Connection, reply: Any) -> None:
        verdict = reply.get("verdict") if isinstance(reply, dict) else None
        if verdict not in ("Continue", "Leave"):
            raise agent.unexpected(reply)
        self._told_to_leave = verdict == "Leave"

    def _wait_for_next(self) -> bool:
        """Tells the agent that this trial is over. If it has another, the process is then as if started for that one."""
        assert self._agent, "only an agent keeps a process"
        # A thread that outlives the trial has nobody left to report to.
        self._told_to_leave = True
        with self._agent:
            try:
                reply = self._agent.ask("done")
            except AgentGone:
                return False
            finally:
                self._agent.close()
        if reply == "exit":
            return False
        if not isinstance(reply, dict) or "next" not in reply:
            raise self._agent.unexpected(reply)
        _environment.change(reply["next"]["variables"])
        os.chdir(_environment.native(reply["next"]["workingDir"]))
        return True


def _offer(save: object) -> object:
    """Checked at every report, and outside a cluster too: the first save may be hours away."""
    if callable(save):
        return "lazy"
    if not isinstance(save, (str, os.PathLike)):
        raise TypeError(
            f"save is a function that writes into the folder it is given, or a folder's path, not a {type(save).__name__}"
        )
    # An empty path would be taken for the working directory.
    if not os.path.isdir(save):
        raise NotADirectoryError(f"cannot offer {os.fspath(save)!r} as a checkpoint: it is not a folder")
    return {"folder": os.fsencode(Path(save).absolute()).decode(errors="replace")}
