"""A plain trainer that says which process it is in, and leaves traces that must end up with the right trial."""

import os
import socket
import sys
from pathlib import Path

import cultivar
import gates


def train(trial):
    total = float((trial.restore_dir / "total").read_text()) if trial.restore_dir else 0
    variables = {name: value for name, value in os.environ.items() if name.startswith(("PARAM_", "CULTIVAR_RESTORE"))}
    gates.note("calls", pod=socket.gethostname(), params=trial.params, total=total, variables=variables)
    Path("name").write_text(trial.name)
    print("stderr of", trial.name, file=sys.stderr)
    if trial.params["kind"] == "crash":
        raise RuntimeError("diverged")
    try:
        while True:
            total += trial.params["rate"]
            trial.report({"total": total}, lambda folder, total=total: (folder / "total").write_text(str(total)))
    finally:
        # After the last report, and with no newline: only the flush before the next trial can place it.
        print("left", trial.name, end=";")


cultivar.run(train)
