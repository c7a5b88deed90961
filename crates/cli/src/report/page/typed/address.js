// The view lives in the address, after the #, so that a link, a reload and Back all keep it.

/** The parts of the view that are one text, and their names in the address. */
const TEXT_PARTS = /** @type {const} */ ([
  ["metricName", "metric"],
  ["trial", "trial"],
  ["search", "filter"],
  ["cause", "cause"],
  ["sort", "sort"],
  ["rows", "rows"],
  ["log", "log"],
  ["logIterations", "log-iterations"],
  ["across", "x"],
  ["up", "y"],
  ["acrossAim", "x-aim"],
  ["upAim", "y-aim"],
  ["differences", "differences"],
  ["tab", "tab"],
  ["rank", "rank"],
  ["theme", "theme"],
]);

/**
 * A link may have been cut short or edited. What can't be read is left out.
 * @param {string} text
 * @returns {AxisRange[]}
 */
function parseRange(text) {
  /** @param {unknown} span */
  const isSpan = (span) => Array.isArray(span) && span.length === 2 && span.every(Number.isFinite);
  try {
    const [key, spans, values] = JSON.parse(text);
    return typeof key === "string" && spans.every(isSpan) && Array.isArray(values) ? [{ key, spans, values }] : [];
  } catch {
    return [];
  }
}

/** @returns {View} */
function viewInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const texts = Object.fromEntries(TEXT_PARTS.map(([part, name]) => [part, given.get(name) ?? ""]));
  const zoom = given.get("zoom")?.split("~").map(Number) ?? [];
  const isZoom = zoom.length === 4 && zoom.every(Number.isFinite) && zoom[0] < zoom[1] && zoom[2] < zoom[3];
  return {
    .../** @type {Record<TextPart, string>} */ (texts),
    compared: [...new Set(given.getAll("compare"))],
    ranges: given.getAll("range").flatMap(parseRange),
    zoom: isZoom ? zoom : [],
  };
}

/** @param {View} view */
function addressOf(view) {
  const pairs = [
    ...TEXT_PARTS.map(([part, name]) => [name, view[part]]),
    ...view.compared.map((name) => ["compare", name]),
    ...view.ranges.map(({ key, spans, values }) => ["range", JSON.stringify([key, spans, values])]),
    ["zoom", view.zoom.join("~")],
  ];
  return String(new URLSearchParams(pairs.filter(([, value]) => value)));
}

let lastChange = "";

/** @param {string[]} changed */
function recordView(changed) {
  const address = addressOf(state);
  if (address === addressOf(viewInAddress())) return;
  // Back undoes a typed filter at once, and not a letter at a time.
  const isTyping = changed.includes("search") && state.search !== "" && lastChange === "search";
  lastChange = changed.includes("search") && state.search !== "" ? "search" : "";
  const url = new URL(location.href);
  url.hash = address;
  try {
    history[isTyping ? "replaceState" : "pushState"](null, "", url);
  } catch {
    // A sandboxed frame, as in a notebook or a mail preview, has no history. The page works without.
  }
}

function followAddress() {
  addEventListener("popstate", () => {
    lastChange = "";
    update(viewInAddress());
  });
}
