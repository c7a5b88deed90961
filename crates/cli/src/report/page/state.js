
// The data, and what the reader has chosen to see of it.

const page = JSON.parse($("#data").textContent);
const { trials, objective } = page;

const others = objective?.others ?? [];

const ACCENT = "#e8590c";
/** From the worst trial to the best. Lightness carries the order, so it survives colour blindness and print. */
const RAMP = ["#c3d98b", "#5dbb93", "#2a8fa8", "#2f559c", "#2b1f63"];
const UNSCORED = "#adb5bd";

const scored = trials.filter((trial) => trial.score !== null).length;
trials.forEach((trial, index) => {
  const shade = 1 - index / Math.max(1, (objective ? scored : trials.length) - 1);
  trial.rank = trial.score === null ? null : index + 1;
  trial.colour = objective && !trial.rank ? UNSCORED : echarts.color.lerp(shade, RAMP);
  // Steps of the golden ratio spread evenly, and are the same each time the page is opened.
  trial.jitter = ((index * 0.618034 + 0.5) % 1) - 0.5;
  trial.words = [trial.name, trial.phase, trial.message, ...trial.parameters.map((value) => show(value))]
    .join("\n")
    .toLowerCase();
});

const parameters = page.parameters.map((parameter, index) => ({ ...parameter, index }));
/** The parameters that differ among these trials or branches. */
const varyingAmong = (some) =>
  parameters.filter(({ index }) => some.some((it) => it.parameters[index] !== some[0].parameters[index]));
const varying = varyingAmong(trials);
/** A population may have come to agree on a parameter. */
const everVarying = varyingAmong([...trials, ...page.branches.flatMap((it) => [it, ...(it.changes ?? [])])]);

const state = {
  /** An index into the metrics. */
  metric: 0,
  selected: trials[0],
  hovered: null,
  search: "",
  /** The trials inside the ranges dragged on the parallel axes, or null if there are none. */
  brushed: null,
};

const listeners = [];

/** Calls `listener` at the start, and after each change to one of these parts of the state. */
function watch(parts, listener) {
  listeners.push({ parts, listener });
  listener();
}

function update(changes) {
  const changed = Object.keys(changes).filter((part) => state[part] !== changes[part]);
  Object.assign(state, changes);
  for (const { parts, listener } of listeners) {
    if (parts.some((part) => changed.includes(part))) listener();
  }
}

const matchesSearch = (trial) => state.search.split(/\s+/).every((word) => trial.words.includes(word));
const isShown = (trial) => matchesSearch(trial) && (state.brushed?.has(trial) ?? true);

/** Worst first and the selected one last, so that what matters is drawn on top. */
function inDrawingOrder(some) {
  return [...some].reverse().sort((a, b) => (a === state.selected) - (b === state.selected));
}

const colourOf = (trial) => (trial === state.selected ? ACCENT : trial.colour);

/** What parameters are plotted against: the score, or another metric's last value. */
function outcome() {
  const name = page.metrics[state.metric];
  if (objective && state.metric === 0) return { name, of: (trial) => trial.score };
  const last = (trial) => (isNumber(trial.latest[state.metric]) ? trial.latest[state.metric] : null);
  return { name: `last ${name}`, of: last };
}
