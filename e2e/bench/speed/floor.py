"""What Kubernetes alone takes for the no-op search, which no operator with an object for each trial can beat."""

import http.client
import json
import ssl
import time
from base64 import b64decode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from bench import Bench, BenchError, Line
from cluster import Object, kubectl
from experiment import API, Experiment, grid_of
from races import rate, rays_trials_per_second

# Not the Experiment's label, so the operator never hears of these objects.
LABEL = "cultivar.dev/floor"
AT_ONCE = 4


def floor(bench: Bench) -> Iterator[Line]:
    """the no-op trials' share of Kubernetes: four pods' start and two writes for each Trial, with nothing run"""
    count = bench.trials(1000)
    with Experiment(bench, "floor", "nothing", {"parameters": grid_of(100)}) as experiment:
        experiment.finish(100)
        sample, image = experiment.trials()[-1], experiment.container["image"]
    try:
        starting, writing = seconds_to_start_pods(image), seconds_to_write(sample, count)
    finally:
        kubectl("delete", "--raw", f"{API}/trials?labelSelector={LABEL}")
        kubectl("delete", "pods", "--namespace=default", f"--selector={LABEL}")
    measure = f"Kubernetes alone: {starting:.1f} s for the pods, {writing:.1f} s for {2 * count:,} writes"
    yield rate(measure, "trials/s", count / (starting + writing), rays_trials_per_second(bench))


def seconds_to_start_pods(image: str) -> float:
    spec = {
        "initContainers": [{"name": "first", "image": image, "command": ["true"]}],
        "containers": [{"name": "main", "image": image, "command": ["sleep", "inf"]}],
        "terminationGracePeriodSeconds": 0,
    }
    metadata = {"generateName": "speed-floor-", "namespace": "default", "labels": {LABEL: ""}}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    start = time.monotonic()
    kubectl("create", "--validate=false", "--filename=-", stdin=pod * AT_ONCE)
    kubectl("wait", "pods", "--namespace=default", f"--selector={LABEL}", "--for=condition=Ready", "--timeout=2m")
    return time.monotonic() - start


def seconds_to_write(sample: Object, count: int) -> float:
    """Creates copies of an ended Trial, and gives each its status."""
    config = json.loads(kubectl("config", "view", "--raw", "--minify", "--flatten", "--output=json"))
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    context = ssl.create_default_context(cadata=b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"}

    def write_share(first: int) -> None:
        with closing(http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=context)) as connection:

            def send(method: str, path: str, trial: Object) -> Object:
                connection.request(method, f"{API}/trials{path}", json.dumps(trial).encode(), headers)
                response = connection.getresponse()
                answer: Object = json.load(response)
                if response.status >= http.client.MULTIPLE_CHOICES:
                    raise BenchError(f"the API server refused a Trial: {answer.get('message')}")
                return answer

            for index in range(first, count, AT_ONCE):
                name = f"speed-floor-{index}"
                bare = {key: sample[key] for key in ["apiVersion", "kind", "spec"]}
                made = send("POST", "", bare | {"metadata": {"name": name, "labels": {LABEL: ""}}})
                del made["metadata"]["managedFields"]
                send("PUT", f"/{name}/status", made | {"status": sample["status"]})

    start = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(write_share, range(AT_ONCE)))
    return time.monotonic() - start
