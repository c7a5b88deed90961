"""Prints all that an MLflow server holds: runs.py HOST:PORT."""

import json
import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener


def ask(path, body=None):
    data = body and json.dumps(body).encode()
    request = Request(f"http://{sys.argv[1]}/api/2.0/mlflow/{path}", data, {"Content-Type": "application/json"})
    return json.load(build_opener(ProxyHandler({})).open(request))


def history(run, key):
    points = ask("metrics/get-history?" + urlencode({"run_id": run, "metric_key": key, "max_results": 25000}))
    return sorted([int(point.get("step", 0)), point["value"]] for point in points["metrics"])


names = {it["experiment_id"]: it["name"] for it in ask("experiments/search", {"max_results": 100})["experiments"]}
runs = {}
for run in ask("runs/search", {"experiment_ids": list(names)}).get("runs", []):
    info, data = run["info"], run["data"]
    runs[info["run_name"] + " again" * (info["run_name"] in runs)] = {
        "id": info["run_id"],
        "experiment": names[info["experiment_id"]],
        "status": info["status"],
        "seconds": (int(info.get("end_time", 0)) - int(info["start_time"])) / 1000,
        **{kind: {it["key"]: it.get("value") for it in data.get(kind, [])} for kind in ("params", "tags")},
        "metrics": {it["key"]: history(info["run_id"], it["key"]) for it in data.get("metrics", [])},
    }
print(json.dumps(runs))
