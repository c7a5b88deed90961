// Which trials pass the filters, which of those get a mark, and what the reader is told of both.

/** More marks than this make a chart slow, and no clearer. */
const MOST_DRAWN = 1000;
const BEST_DRAWN = 300;

/** @type {Set<Trial>} */
let shownTrials = new Set();

/** @param {Trial} trial */
const isShown = (trial) => shownTrials.has(trial);

/**
 * The best, those that stand out, and a sample of the rest that changes little from one update to the next.
 * @param {Trial[]} some
 */
function sampleOf(some, room = MOST_DRAWN) {
  if (some.length <= room) return some;
  const best = Math.min(room, BEST_DRAWN);
  const share = (room - best) / (some.length - best);
  return some.filter((trial, at) => at < best || trial.lot < share || standsOut(trial));
}

const drawnTrials = () => inDrawingOrder(sampleOf([...shownTrials]));

/**
 * @param {AxisRange} range
 * @returns {Term}
 */
function rangeTerm({ key, spans, values }) {
  const quantity = quantities().find((it) => it.key === key);
  const parts = [...spans.map((span) => span.map((end) => show(end)).join(" to ")), ...values.map((it) => show(it))];
  const text = `${quantity?.name ?? key}: ${shorten(parts.join(", "), 48) || "nothing"}`;
  const test = (/** @type {Trial} */ trial) => {
    const value = quantity?.of(trial);
    if (value === undefined) return false;
    return values.includes(value) || (isNumber(value) && spans.some(([low, high]) => low <= value && value <= high));
  };
  const remove = () => update({ ranges: state.ranges.filter((it) => it.key !== key), rows: "" });
  return { text, test, remove, whyNone: () => `No trial has ${text}.` };
}

/** @returns {Term[]} */
function activeTerms() {
  /** @type {Term} */
  const cause = {
    text: shorten(state.cause, 48),
    test: (trial) => trial.failure?.group === state.cause,
    remove: () => update({ cause: "", rows: "" }),
    whyNone: () => "No trial has failed in that way.",
  };
  return [...parseQuery(state.search), ...state.ranges.map(rangeTerm), ...(state.cause ? [cause] : [])];
}

/** @param {Term[]} terms */
function whyNoneIsShown(terms) {
  const counts = terms.map(({ test }) => trials.filter(test).length);
  const hopeless = terms.filter((_, at) => counts[at] === 0);
  if (hopeless.length) return hopeless.map((term) => term.whyNone()).join(" ");
  const each = terms.map(({ text }, at) => `“${text}” has ${counted(counts[at], "trial")}`);
  return `No trial meets all of these at once: ${each.join(", ")}.`;
}

/** What a link names may have gone since, or be another Experiment's. */
function whatIsAbsent() {
  if (feed?.isPartial) return "";
  const absent = [state.trial, ...state.compared].filter((name) => name && !byName.has(name));
  if (state.metricName && !page.metrics.includes(state.metricName)) absent.push(`the metric ${state.metricName}`);
  return absent.length ? `The address names what isn't here: ${[...new Set(absent)].join(", ")}.` : "";
}

function drawFilters() {
  const search = /** @type {HTMLInputElement} */ ($("#search"));
  search.oninput = () => update({ search: search.value, rows: "" });
  $("#reset").onclick = () => update({ search: "", ranges: [], cause: "", rows: "" });

  watch(["metricName", ...MARKS], () => {
    const terms = activeTerms();
    shownTrials = new Set(trials.filter((trial) => terms.every(({ test }) => test(trial))));
    if (search.value !== state.search) search.value = state.search;
    const all = counted(trials.length, "trial");
    fill($("#count"), terms.length ? `${showCount(shownTrials.size)} of ${all}` : all);
    $("#reset").hidden = !terms.length;
    const chips = terms.map(
      ({ text, remove }) => remove && button(text, remove, { className: "chip", title: "Remove this filter" }),
    );
    fill($("#chips"), ...chips);
    const isBlank = trials.length > 0 && shownTrials.size === 0;
    document.body.classList.toggle("blank", isBlank);
    fill($("#notice"), [isBlank && whyNoneIsShown(terms), whatIsAbsent()].filter(Boolean).join(" "));
    const sampled = `The charts mark the best ${BEST_DRAWN} trials and a sample of the others. Filter to see any of them.`;
    fill($("#sampled"), shownTrials.size > MOST_DRAWN && sampled);
  });
}
