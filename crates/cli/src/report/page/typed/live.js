// The dashboard's side of the page: it asks the plugin for news, and only while it can be seen.

const experimentName = new URLSearchParams(location.search).get("experiment");
const POLL_MS = 1000;
/** The plugin stops following an Experiment that nobody has asked about for 20 s. */
const LONGEST_POLL_MS = 10000;

/** @type {Omit<Update, "page"> | undefined} */
let feed;

/** @type {(path: string, signal?: AbortSignal) => Promise<Response>} */
async function ask(path, signal) {
  const response = await fetch(path, { signal }).catch(() => {
    throw new Error("The plugin doesn't answer. Is `kubectl cultivar dashboard` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {unknown} error */
const wordsFor = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(target: EventTarget, ...types: string[]) => Promise<unknown>} */
function nextEvent(target, ...types) {
  const done = new AbortController();
  const first = new Promise((resolve) => {
    for (const type of types) target.addEventListener(type, resolve, { signal: done.signal });
  });
  return first.finally(() => done.abort());
}

/**
 * Does `work` again and again while the page can be seen. The longer it takes, the longer the pause.
 * @param {() => Promise<void>} work
 * @param {number} pause
 * @param {AbortSignal} [signal]
 */
async function repeat(work, pause, signal) {
  for (let isFirst = true; !signal?.aborted; isFirst = false) {
    if (document.hidden) {
      await nextEvent(document, "visibilitychange");
      continue;
    }
    const began = performance.now();
    await work();
    const rest = Math.min(LONGEST_POLL_MS, Math.max(pause, 3 * (performance.now() - began)));
    // What was too slow for the first answer follows soon after it.
    await new Promise((resolve) => setTimeout(resolve, isFirst ? pause / 3 : rest));
  }
}

/** @type {(text: string, trouble?: string | null) => void} */
function showConnection(text, trouble) {
  $("#live").className = trouble ? "broken" : "";
  fill($("#live"), trouble ? "Not up to date" : text);
  fill($("#trouble"), trouble && element("p", { className: "warning" }, trouble));
}

function followExperiment() {
  let isPressed = false;
  addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
  for (const type of ["pointerup", "pointercancel", "pointermove"]) {
    addEventListener(type, (event) => (isPressed &&= /** @type {PointerEvent} */ (event).buttons !== 0), true);
  }
  repeat(async () => {
    try {
      const known = feed ? `?known=${feed.version}` : "";
      const response = await ask(`experiments/${encodeURIComponent(String(experimentName))}${known}`);
      /** @type {Update | null} */
      const news = response.status === 204 ? null : await response.json();
      // A drawing in the middle of a drag would end it. The next round brings the same news.
      if (news && !isPressed) {
        const { page: data, ...rest } = news;
        feed = rest;
        present(data);
      }
      const behind = feed?.unread ? `Reading the curves of ${counted(feed.unread, "trial")}` : "Live";
      showConnection(feed?.isPartial ? "Reading the trials" : feed?.isStale ? "Catching up" : behind, feed?.trouble);
    } catch (error) {
      showConnection("", wordsFor(error));
    }
  }, POLL_MS);
}

function goLive() {
  $("#live").hidden = false;
  $("#verb").textContent = "kubectl cultivar dashboard";
  if (!experimentName) return drawOverview();
  $("#home").hidden = false;
  $("#name").textContent = experimentName;
  drawInspector();
  followExperiment();
}
