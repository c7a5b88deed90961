"""Starts 200 runs of somebody else's beside a run, which a search then lists first: crowd.py HOST:PORT RUN_ID."""

import json
import sys
import time
from urllib.request import ProxyHandler, Request, build_opener

api, opener = f"http://{sys.argv[1]}/api/2.0/mlflow/runs", build_opener(ProxyHandler({}))
experiment = json.load(opener.open(f"{api}/get?run_id={sys.argv[2]}"))["run"]["info"]["experiment_id"]
body = json.dumps({"experiment_id": experiment, "run_name": "other", "start_time": int(time.time() * 1000)}).encode()
for _ in range(200):
    opener.open(Request(f"{api}/create", body, {"Content-Type": "application/json"})).close()
