"""Times the dashboard in Chromium, on a search of many trials and on one of a long history."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import median

import table
from bench import Bench, BenchError, Line
from chromium import Chromium
from experiment import Experiment, grid_of
from large_stores import write_store
from proxy import Proxy
from stores import BUCKET, Bucket, rclone

ROUNDS = 3
FIRST_DRAWING_SECONDS = 2
STORE_DELAY_SECONDS = 0.04
HELPERS = """
    const $ = (selector) => document.querySelector(selector);
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    async function until(test) {
      while (!test()) await painted();
      await painted();
      return performance.now() / 1000;
    }
    async function timed(action) {
      const began = performance.now();
      action();
      await painted();
      return (performance.now() - began) / 1000;
    }
    const firstDrawing = until(() => $("#trials tbody tr"));
    const allTrials = firstDrawing.then(() => until(() => $("#live").textContent !== "Reading the trials"));
    const firstCurves = until(() => $("#curves canvas")?.checkVisibility());
"""
WAITS = {
    "all trials": "allTrials",
    "first curves": "firstCurves",
    "all curves": "until(() => $('#live').textContent === 'Live' && $('#curves canvas')?.checkVisibility())",
}
ACTIONS = {
    "selecting": "timed(() => $('#trials tbody tr:last-child').click())",
    "filtering": "timed(() => Object.assign($('#search'), {value: 'rank>3'}).dispatchEvent(new Event('input')))",
    "sorting": "timed(() => $('#trials th:last-child').click())",
}


def shapes(bench: Bench) -> list[tuple[int, int]]:
    """How many trials, and how many rows in each."""
    return [(bench.trials(10_000), 10), (1, bench.scaled(200_000, least=10))]


@contextmanager
def dashboard(arguments: list[str], browser: Chromium, variables: dict[str, str]) -> Iterator[float]:
    """Opens the page as soon as its address is printed. Gives the time of the command's start."""
    began, command = time.monotonic(), ["kubectl-cultivar", "dashboard", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=os.environ | variables
    ) as plugin:
        try:
            assert plugin.stdout
            browser.call("Page.navigate", url=plugin.stdout.readline().strip())
            yield began
            browser.call("Page.navigate", url="about:blank")
        finally:
            plugin.terminate()


def measure(
    bench: Bench, place: str, shape: tuple[int, int], arguments: list[str], variables: dict[str, str] | None = None
) -> Line:
    firsts, later = [], {}
    with closing(Chromium(bench.scratch / "profile")) as browser:
        browser.call("Page.enable")
        browser.call("Page.addScriptToEvaluateOnNewDocument", source=HELPERS)
        for left in reversed(range(ROUNDS)):
            with dashboard(arguments, browser, variables or {}) as began:
                browser.run("firstDrawing")
                firsts.append(time.monotonic() - began)
                if left:
                    continue
                for step, script in WAITS.items():
                    browser.run(script)
                    later[step] = time.monotonic() - began
                said = browser.run("[$('#count').textContent, $('#warnings').textContent]")
                if f"{shape[0]:,} trial" not in said[0] or said[1]:
                    raise BenchError(f"the page isn't whole: {said}")
                later |= {step: browser.run(script) for step, script in ACTIONS.items()}
    first, beside = median(firsts), ", ".join(f"{step} {seconds:.2f} s" for step, seconds in later.items())
    work = f"First drawing of {shape[0]:,} by {shape[1]:,} rows, from {place}"
    figure = f"{first:.2f} s, at worst {max(firsts):.2f}"
    return Line(work, figure, beside, None, f"{FIRST_DRAWING_SECONDS} s or less", first <= FIRST_DRAWING_SECONDS)


def folder(bench: Bench) -> Iterator[Line]:
    """a store on the local disk"""
    for trials, rows in shapes(bench):
        store = bench.scratch / f"folder-{trials}"
        write_store(store, trials, rows)
        yield measure(bench, "a folder", (trials, rows), ["--store", str(store)])


def bucket(bench: Bench) -> Iterator[Line]:
    """the same stores in S3, 40 ms away"""
    for trials, rows in shapes(bench):
        store, path = bench.scratch / f"bucket-{trials}", "speed-dashboard"
        write_store(store, trials, rows)
        try:
            rclone("sync", "--transfers=16", str(store), f"minio:{BUCKET}/{path}")
            with Proxy(STORE_DELAY_SECONDS) as proxy:
                keys = {
                    f"AWS_{key}": os.environ[f"RCLONE_CONFIG_MINIO_{key}"]
                    for key in ["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"]
                }
                arguments = ["--store", f"s3://{BUCKET}/{path}/default/big"]
                yield measure(bench, "a bucket", (trials, rows), arguments, keys | {"AWS_ENDPOINT_URL_S3": proxy.url})
        finally:
            Bucket().remove(path)


def cluster(bench: Bench) -> Iterator[Line]:
    """Experiments that have really run on the cluster, with a claim as their store"""
    for trials, rows in shapes(bench):
        spec = {"parameters": grid_of(trials), "stop": {"iterations": rows}}
        with Experiment(bench, "dashboard", "curve", spec) as experiment:
            experiment.finish(trials)
            yield measure(bench, "the cluster", (trials, rows), [experiment.name, "--namespace=default"])


ROWS: table.Rows = {"folder": folder, "bucket": bucket, "cluster": cluster}


if __name__ == "__main__":
    sys.exit(table.run("dashboard", __doc__, ROWS, with_ray=False))
