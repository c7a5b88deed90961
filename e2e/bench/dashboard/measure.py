"""Times the dashboard in Chromium, on a store of many trials and on one of a long history."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

from chromium import Chromium
from large_stores import write_store

ROUNDS = 3
FIRST_DRAWING_SECONDS = 2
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
    const firstCurves = until(() => $("#curves canvas")?.checkVisibility());
"""
FIRST = "First drawing, from the command's start"
STEPS = {
    "First drawing, with the plugin running": "firstDrawing",
    "First curves": "firstCurves",
    "All curves": "until(() => $('#live').textContent === 'Live' && $('#curves canvas')?.checkVisibility())",
    "Selecting a trial": "timed(() => $('#trials tbody tr:last-child').click())",
    "Filtering": "timed(() => Object.assign($('#search'), {value: 'lr<0.5'}).dispatchEvent(new Event('input')))",
    "Sorting": "timed(() => $('#trials th:last-child').click())",
}


@contextmanager
def dashboard(store: Path, browser: Chromium) -> Iterator[str]:
    command = ["kubectl-cultivar", "dashboard", "--store", str(store)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as plugin:
        try:
            assert plugin.stdout
            yield plugin.stdout.readline().strip()
            browser.call("Page.navigate", url="about:blank")
        finally:
            plugin.terminate()


def one_round(store: Path, browser: Chromium, trials: int) -> dict[str, float]:
    began = time.monotonic()
    with dashboard(store, browser) as link:
        browser.call("Page.navigate", url=link)
        browser.run("firstDrawing")
        seconds = {FIRST: time.monotonic() - began}
    with dashboard(store, browser) as link:
        # This is answered once the Trials have been read. It has no history read.
        build_opener(ProxyHandler({})).open(link.split("?")[0] + "experiments/big/trials/big-0/files").close()
        browser.call("Page.navigate", url=link)
        seconds |= {step: browser.run(script) for step, script in STEPS.items()}
        said = browser.run("[$('#count').textContent, $('#warnings').textContent]")
        if f"of {trials:,} trial" not in said[0] or said[1]:
            raise RuntimeError(f"the page isn't whole: {said}")
        browser.call("Page.navigate", url="about:blank")
        browser.call("Page.navigate", url=link)
        seconds["Opening it again, with all curves"] = browser.run("firstCurves")
    return seconds


def main() -> int:
    many = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    long = int(sys.argv[2]) if len(sys.argv) > 2 else 200_000
    columns = {}
    with tempfile.TemporaryDirectory() as scratch, closing(Chromium(Path(scratch, "profile"))) as browser:
        browser.call("Page.enable")
        browser.call("Page.addScriptToEvaluateOnNewDocument", source=HELPERS)
        for trials, rows in [(many, 10), (1, long)]:
            store = Path(scratch, f"{trials}-by-{rows}")
            write_store(store, trials, rows)
            rounds = [one_round(store, browser, trials) for _ in range(ROUNDS)]
            columns[f"{trials:,} by {rows:,} rows"] = {step: median(it[step] for it in rounds) for step in rounds[0]}
    print("| Median seconds |", " | ".join(columns), "|\n|---|---|---|")
    for step in next(iter(columns.values())):
        print(f"| {step} |", " | ".join(f"{column[step]:.2f}" for column in columns.values()), "|")
    slowest = max(column[FIRST] for column in columns.values())
    print(f"\n{FIRST}: {'within' if slowest <= FIRST_DRAWING_SECONDS else 'NOT within'} {FIRST_DRAWING_SECONDS} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
