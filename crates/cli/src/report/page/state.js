
// The data, and what the reader has chosen to see of it.

/** A dashboard replaces these with each update. */
let page, trials, objective, others, scored, parameters, varying, byName;
/** A population may have come to agree on a parameter. */
let everVarying;

/** The parameters that differ among these trials or branches. */
const varyingAmong = (some) =>
  parameters.filter(({ index }) => some.some((it) => it.parameters[index] !== some[0].parameters[index]));

function load(data) {
  page = data;
  ({ trials, objective } = page);
  others = objective?.others ?? [];
  scored = trials.filter((trial) => trial.score !== null).length;
  byName = new Map(trials.map((trial) => [trial.name, trial]));
  trials.forEach((trial, index) => {
    trial.rank = trial.score === null ? null : index + 1;
    // Steps of the golden ratio spread evenly, and are the same each time the page is opened.
    trial.jitter = ((trial.ordinal * 0.618034 + 0.5) % 1) - 0.5;
    trial.lot = (trial.ordinal * 0.754878) % 1;
  });
  parameters = page.parameters.map((parameter, index) => ({ ...parameter, index }));
  varying = varyingAmong(trials);
  everVarying = varyingAmong([...trials, ...page.branches.flatMap((it) => [it, ...(it.changes ?? [])])]);
}

function colourTrials() {
  const shades = Array.from({ length: 101 }, (_, step) => echarts.color.lerp(step / 100, theme.ramp));
  trials.forEach((trial, index) => {
    const shade = 1 - index / Math.max(1, (objective ? scored : trials.length) - 1);
    trial.colour = objective && !trial.rank ? theme.unscored : shades[Math.round(shade * 100)];
  });
}

/** What it has of the view goes by names, which outlast an update. */
const state = {
  ...viewInAddress(),
  hovered: null,
  /** An index into the metrics. */
  get metric() {
    return Math.max(0, page.metrics.indexOf(this.metricName));
  },
  get selected() {
    return byName.get(this.trial) ?? trials[0];
  },
};

const FILTERS = ["search", "ranges", "cause"];
/** Which trials have marks, and in what colour. */
const MARKS = ["trial", "compared", ...FILTERS];

const listeners = [];

/** Calls `listener` for new data, and after each change to one of these parts of the state. */
function watch(parts, listener) {
  listeners.push({ parts, listener });
}

function tellAll() {
  applyTheme();
  if (!page) return;
  colourTrials();
  for (const { listener } of listeners) listener();
}

function update(changes) {
  const isSame = (a, b) => a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));
  const changed = Object.keys(changes).filter((part) => !isSame(state[part], changes[part]));
  Object.assign(state, changes);
  recordView(changed);
  if (changed.includes("theme")) return tellAll();
  for (const { parts, listener } of page ? listeners : []) {
    if (parts.some((part) => changed.includes(part))) listener();
  }
}

/** Worst first and the selected one last, so that what matters is drawn on top. */
function inDrawingOrder(some) {
  const { selected } = state;
  const layer = (trial) => (trial === selected ? 2 : Number(isCompared(trial)));
  return [...some].reverse().sort((a, b) => layer(a) - layer(b));
}

const standsOut = (trial) => trial === state.selected || isCompared(trial);
const colourOf = (trial) => (trial === state.selected ? theme.accent : (comparedColour(trial) ?? trial.colour));

/** What parameters are plotted against: the score, or another metric's last value. */
function outcome(metric = state.metric) {
  const name = page.metrics[metric];
  if (objective && metric === 0) return { name, of: (trial) => trial.score };
  const last = (trial) => (isNumber(trial.latest[metric]) ? trial.latest[metric] : null);
  return { name: `last ${name}`, of: last };
}
