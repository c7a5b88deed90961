// The selected trial's logs, Events and files, in a dialog. Nothing is read until it is opened.

const TABS = [
  ["stdout", "Output"],
  ["stderr", "Errors"],
  ["events", "Events"],
  ["files", "Files"],
];

/** For the selected trial's panel. A report has none. */
function inspectorButtons() {
  if (!feed) return [];
  const tabs = [["stdout", "Logs"], ...TABS.slice(2)];
  return tabs.map(([tab, text]) => button(text, () => update({ tab, trial: state.selected.name })));
}

/** @param {string} text */
const nothingHere = (text) => element("p", { className: "empty" }, text);

/** @param {TrialEvent[]} events */
function eventList(events) {
  if (!events.length) return nothingHere("There are no Events. A cluster keeps them for an hour by default.");
  const items = events.map(({ time, type, reason, kind, name, count, message }) =>
    element(
      "li",
      {},
      element("span", { className: `phase ${type === "Warning" ? "Failed" : ""}` }, reason),
      element(
        "div",
        {},
        message,
        note([time && `${time} UTC`, `${kind} ${name}`, count > 1 && `${count} times`].filter(Boolean).join(" · ")),
      ),
    ),
  );
  return element("ol", { className: "items" }, ...items);
}

/** @param {number} bytes */
function showSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {(base: string, listing: Listing) => HTMLElement} */
function fileList(base, { folder, count, files }) {
  if (!count) return nothingHere(`There are no files in ${folder}.`);
  const items = files.map(({ path, size }) => {
    const href = `${base}/files/${path.split("/").map(encodeURIComponent).join("/")}`;
    const asText = element("a", { href: `${href}?text`, target: "_blank", ariaLabel: `${path} as text` }, "As text");
    const download = element("a", { href, download: "", ariaLabel: `Download ${path}` }, "Download");
    return element(
      "li",
      {},
      element("code", {}, path),
      element("span", { className: "quiet" }, showSize(size)),
      asText,
      download,
    );
  });
  const which = count > files.length ? `${showCount(files.length)} of ` : "";
  const list = element("ol", { className: "files" }, ...items);
  return element("div", {}, note(`${which}${counted(count, "file")} in ${folder}`), list);
}

/** @type {(trial: string, signal: AbortSignal) => Promise<HTMLElement>} */
async function tabContent(trial, signal) {
  const base = `experiments/${encodeURIComponent(page.name)}/trials/${encodeURIComponent(trial)}`;
  const { tab } = state;
  if (tab === "events" && feed?.isStore) return nothingHere("A store keeps no Events.");
  if (tab === "events") return eventList(await (await ask(`${base}/events`, signal)).json());
  if (tab === "files") return fileList(base, await (await ask(`${base}/files`, signal)).json());
  const text = await (await ask(`${base}/logs/${Number(state.rank)}/${tab}`, signal)).text();
  return text ? element("pre", {}, text) : nothingHere(`Rank ${Number(state.rank)} has written nothing to ${tab}.`);
}

/**
 * An ended trial is read a few times more, for what was still on its way. After that, no pod is kept for it.
 * @type {(name: string, reading: AbortController) => void}
 */
function followTab(name, reading) {
  const body = $("#inspector .body");
  let [readsLeft, seen] = [0, ""];
  fill(body, nothingHere(feed?.isStore ? "Reading…" : "Reading… If no pod is running, one has to start first."));
  const read = async () => {
    const trial = byName.get(name);
    const now = JSON.stringify([trial?.phase, trial?.attempts, trial?.iteration]);
    if (now !== seen || trial?.phase === "Running") [readsLeft, seen] = [3, now];
    if (state.tab !== "events" && readsLeft-- <= 0) return;
    const failed = (/** @type {unknown} */ error) => element("p", { className: "warning" }, wordsFor(error));
    const content = await tabContent(name, reading.signal).catch(failed);
    if (reading.signal.aborted) return;
    const isAtEnd = body.scrollTop + body.clientHeight >= body.scrollHeight - 4;
    fill(body, content);
    if (isAtEnd && content.tagName === "PRE") body.scrollTop = body.scrollHeight;
  };
  repeat(read, 2 * POLL_MS, reading.signal);
}

function drawInspector() {
  const dialog = /** @type {HTMLDialogElement} */ ($("#inspector"));
  const ranks = /** @type {HTMLSelectElement} */ ($("#rank"));
  const close = () => update({ tab: "", rank: "" });
  $("#inspector .close").onclick = close;
  dialog.oncancel = close;
  // Not `onclick`, whose result of false would cancel a click on a link.
  dialog.addEventListener("click", ({ target }) => target === dialog && close());
  ranks.onchange = () => update({ rank: ranks.value === "0" ? "" : ranks.value });
  let [reading, shown] = [new AbortController(), ""];

  watch(["tab", "rank", "trial"], () => {
    const trial = TABS.some(([tab]) => tab === state.tab) ? byName.get(state.trial) : undefined;
    const wanted = trial ? JSON.stringify([trial.name, state.tab, state.rank]) : "";
    if (wanted !== shown) {
      reading.abort();
      [reading, shown] = [new AbortController(), wanted];
      if (trial) followTab(trial.name, reading);
    }
    if (!trial) return dialog.close();
    fill($("#inspector h2"), trial.name, phaseBadge(trial.phase));
    const tabs = TABS.map(([tab, text]) =>
      button(text, () => update({ tab }), { ariaPressed: String(tab === state.tab) }),
    );
    fill($("#inspector .tabs"), ...tabs);
    const options = Array.from({ length: feed?.ranks ?? 1 }, (_, rank) => [String(rank), `Rank ${rank}`]);
    offer(ranks, options, state.rank || "0");
    ranks.hidden = options.length < 2 || !state.tab.startsWith("std");
    if (!dialog.open) dialog.showModal();
  });
}
