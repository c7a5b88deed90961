
// Who was cloned from whom, and what each model lived through.

let branches, hasTree, branchesByTrial;
const MOST_LABELLED = 40;

function loadBranches() {
  branches = page.branches.map((branch, lane) => ({ ...branch, lane, trial: trials[branch.trial] }));
  hasTree = branches.some((branch) => branch.turn > 0);
  branchesByTrial = Map.groupBy(branches.toSorted((a, b) => a.turn - b.turn), (branch) => branch.trial);
}

const branchesOf = (trial) => branchesByTrial.get(trial) ?? [];

function stretchesOf(branch) {
  const all = [branch, ...(branch.changes ?? [])];
  const end = (at) => Math.min(branch.to, all[at + 1]?.from ?? Infinity);
  const stretches = all.map((it, at) => ({ ...branch, ...it, to: end(at), isChange: at > 0 }));
  return stretches.filter((it) => it.from < it.to || all.length === 1);
}

/** The branches that made the trial's scored model, oldest first, each up to where the next one left it. */
function ancestry(trial) {
  const line = [];
  let branch = branches.find((it) => it.trial === trial && it.scored);
  for (let to = trial.scoreIteration ?? trial.iteration; branch; branch = branches[branch.parent]) {
    line.unshift({ ...branch, to });
    to = branch.from;
  }
  return line;
}

/** A trial that went back in iterations has several branches there, and its history is that of the last. */
function parametersAt(trial, iteration) {
  const covering = branches
    .filter((it) => it.trial === trial)
    .flatMap(stretchesOf)
    .filter((it) => it.from < iteration && iteration <= it.to);
  return covering.sort((a, b) => a.turn - b.turn).at(-1)?.parameters ?? trial.parameters;
}

/** Each stretch names only the parameters that changed. */
function scheduleOf(trial) {
  const line = ancestry(trial).flatMap(stretchesOf);
  if (line.length < 2) return null;
  const mutated = varyingAmong(line);
  const items = line.map((branch, at) => {
    const changed = at ? varyingAmong([branch, line[at - 1]]) : mutated;
    const [first, last] = [branch.from + 1, branch.to];
    const span = first < last ? `Iterations ${first}–${last}` : `Iteration ${last}`;
    const values = varyingPairs(branch.parameters, changed).map((pair) => pair.join("\u00a0"));
    const detail = element("div", { className: "quiet" }, values.join(", "));
    const how = branch.isChange ? ", with changed parameters" : "";
    return element("li", {}, `${span} in ${branch.trial.name}${how}`, detail);
  });
  return element("ol", { id: "schedule" }, ...items);
}

function branchPath({ parent, from, to, lane }) {
  return [...(parent === null ? [] : [[from, parent]]), [from, lane], [to, lane]];
}

function drawFamily() {
  const container = $("#family .chart");
  const { draw } = linkedChart(container, ({ from, to, parent, parameters, changes = [] }) => [
    ["iterations", `${from} to ${to}`],
    ...(parent === null ? [] : [["cloned from", branches[parent].trial.name]]),
    ...varyingPairs(parameters),
    ...changes.flatMap((it) => [["parameters changed after", show(it.from)], ...varyingPairs(it.parameters)]),
  ]);
  const lines = { type: "lines", coordinateSystem: "cartesian2d", polyline: true, progressive: 0 };
  const name = ({ dataIndex }) => branches[dataIndex].trial.name.replace(`${page.name}-`, "trial ");

  watch(MARKS, () => {
    if (!showIf("#family", hasTree)) return;
    const isLabelled = branches.length <= MOST_LABELLED;
    container.style.height = `${Math.min(branches.length * 19, isLabelled ? Infinity : 520) + 50}px`;
    const width = isLabelled ? 2 : 1;
    const style = ({ trial }) => ({ color: trial.colour, opacity: isShown(trial) ? 1 : 0.15 });
    const end = (branch) => ({
      value: [branch.to, branch.lane],
      symbol: branch.replaced ? CROSS : "circle",
      itemStyle: style(branch),
    });
    draw(branches, {
      grid: { left: 56, right: 64, top: 6, bottom: 38 },
      xAxis: iterationAxis(),
      yAxis: { type: "value", show: false, inverse: true, min: -0.6, max: branches.length - 0.4 },
      series: [
        {
          ...lines,
          emphasis: { lineStyle: { color: theme.hovered, width: width + 1, opacity: 1 } },
          data: branches.map((branch) => ({ coords: branchPath(branch), lineStyle: { ...style(branch), width } })),
        },
        {
          ...lines,
          silent: true,
          z: 3,
          lineStyle: { color: theme.accent, width: width + 2, opacity: 1 },
          data: ancestry(state.selected).map((branch) => ({ coords: branchPath(branch) })),
        },
        {
          type: "scatter",
          silent: true,
          z: 4,
          progressive: 0,
          symbolSize: isLabelled ? 9 : 4,
          label: { show: isLabelled, position: "right", formatter: name, ...labelStyle() },
          data: branches.map(end),
        },
      ],
    });
  });
}
