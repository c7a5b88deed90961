"""Runs TensorBoard on a folder. For each number on stdin, waits until both trials have that many points, and prints."""

import json
import sys
import time
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tensorboard import program

board = program.TensorBoard()
board.configure(logdir=sys.argv[1], host="127.0.0.1", port=0, reload_interval=1, load_fast="false")
address = board.launch()


def ask(path):
    return json.load(build_opener(ProxyHandler({})).open(address + "data/plugin/" + path))


def sums(trial):
    try:
        return [value for _, _, value in ask(f"scalars/scalars?run={trial}&tag=sum")]
    except HTTPError:
        return []


for line in sys.stdin:
    deadline = time.monotonic() + 120
    while any(len(sums(trial)) != int(line) for trial in ("tour-0", "tour-1")):
        assert time.monotonic() < deadline, [sums("tour-0"), sums("tour-1")]
        time.sleep(0.1)
    query = {"allowedStatuses": [0, 1, 2, 3], "startIndex": 0, "sliceSize": 9}
    groups = ask("hparams/session_groups?" + urlencode({"request": json.dumps(query)}))["sessionGroups"]

    def last(group):
        return next(it["value"] for it in group["metricValues"] if it["name"]["tag"] == "sum")

    print(json.dumps({it["name"]: [it["hparams"], sums(it["name"]), last(it)] for it in groups}), flush=True)
