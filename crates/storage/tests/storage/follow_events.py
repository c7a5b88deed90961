"""For each line of values on stdin, waits until TensorBoard shows those for `loss`, and prints what it shows."""

import json
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from tensorboard import program
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

board = program.TensorBoard()
board.configure(logdir=sys.argv[1], host="127.0.0.1", port=0, reload_interval=1)
url = board.launch()
reader = EventAccumulator(sys.argv[1])


def served():
    try:
        with build_opener(ProxyHandler({})).open(f"{url}data/plugin/scalars/scalars?run=.&tag=loss") as answer:
            return " ".join(f"{value:.0f}" for _, _, value in json.load(answer))
    except HTTPError as error:
        return str(error)


for line in sys.stdin:
    deadline = time.monotonic() + 120
    while (shown := served()) != line.strip() and time.monotonic() < deadline:
        time.sleep(0.2)
    read = " ".join(f"{point.value:.0f}" for point in reader.Reload().Scalars("loss"))
    print(shown if shown == read else f"served {shown}, read {read}", flush=True)
