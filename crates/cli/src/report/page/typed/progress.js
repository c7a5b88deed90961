// The best score so far, against the trials that it took and against what they cost.

/**
 * What all trials had used when each one ended. A trial is taken to use its share evenly, from its start to its end.
 * @param {Trial[]} inOrder
 * @param {Quantity | null} spent
 */
function usedByTheEnds(inOrder, spent) {
  const runs = inOrder.map((trial) => {
    const [hours, from, seconds] = [Number(spent?.of(trial) ?? 0), trial.started ?? 0, trial.seconds ?? 0];
    return { from, to: from + seconds, rate: seconds ? hours / seconds : 0, atOnce: seconds ? 0 : hours };
  });
  const changes = runs
    .flatMap(({ from, to, rate }) => [
      [from, rate],
      [to, -rate],
    ])
    .sort(([a], [b]) => b - a);
  let [now, pace, used] = [0, 0, 0];
  return runs.map(({ to, atOnce }) => {
    while (changes.length && changes[changes.length - 1][0] <= to) {
      const [time, change] = /** @type {number[]} */ (changes.pop());
      [now, pace, used] = [time, pace + change, used + pace * (time - now)];
    }
    used += atOnce;
    return used;
  });
}

/**
 * The trials that have run, in the order in which they ended, with the sums up to each.
 * @param {Quantity | null} spent
 */
function milestones(spent) {
  const sign = objective?.mode === "Minimize" ? -1 : 1;
  const inOrder = trials.filter((trial) => trial.attempts > 0 || trial.rank).sort((a, b) => a.finish - b.finish);
  /** @type {number | null} */
  let best = null;
  const used = usedByTheEnds(inOrder, spent);
  return inOrder.map((trial, at) => {
    const isRecord = trial.score !== null && (best === null || sign * (trial.score - best) > 0);
    if (isRecord) best = trial.score;
    return { trial, count: at + 1, hours: used[at], best, isRecord };
  });
}

function drawProgress() {
  /** @type {Map<Trial, ReturnType<typeof milestones>[number]>} */
  let steps = new Map();
  const charts = chartGrid("#progress .grid", ({ trial }) => {
    const [step, spent] = [steps.get(trial), cost()];
    return [
      [page.metrics[0], show(trial.score, 6)],
      ["best so far", show(step?.best ?? null, 6)],
      ["trials so far", show(step?.count ?? null)],
      ...(spent ? [[`${spent.name} so far`, show(step?.hours ?? null)]] : []),
      ...varyingPairs(trial.parameters),
    ];
  });

  watch(MARKS, () => {
    if (!showIf("#progress", scored > 1)) return;
    const spent = cost();
    const all = milestones(spent);
    steps = new Map(all.map((step) => [step.trial, step]));
    const line = [...all.filter((step) => step.isRecord), ...all.slice(-1)];
    const dots = drawnTrials().flatMap((trial) => (trial.rank && steps.get(trial)) || []);
    const height = scaleOf([...line.map((step) => step.best), ...dots.map((step) => step.trial.score)]);
    const axes = /** @type {["count" | "hours", string][]} */ ([
      ["count", "trials"],
      ...(spent ? [["hours", spent.name]] : []),
    ]);
    const drawn = charts(axes.length);
    for (const [at, [field, name]] of axes.entries()) {
      const across = makeScale([0, all[all.length - 1][field]], {}, "");
      const path = line.map((step) => [across.place(step[field]), height.place(step.best)]);
      const lineStyle = { color: theme.ink, width: 2 };
      drawn[at].draw(dots, {
        grid: { left: 72, right: 16, top: 10, bottom: 42 },
        xAxis: { ...across.axis, min: 0, max: 1.02, ...axisTitle(name, 24) },
        yAxis: { ...height.axis, ...axisTitle(shorten(page.metrics[0], 28), 54) },
        series: [
          dotSeries(dots, (step) => [across.place(step[field]), height.place(step.trial.score)]),
          { type: "line", step: "end", silent: true, showSymbol: false, z: 1, lineStyle, data: path },
        ],
      });
    }
  });
}

/**
 * @template {Mark} T
 * @param {T[]} marks
 * @param {(mark: T) => number[]} placeOf
 * @param {(mark: T) => object} [styleOf]
 */
function dotSeries(marks, placeOf, styleOf = () => ({})) {
  const [size, opacity] = [marks.length > 100 ? 5 : 8, Math.max(0.6, opacityFor(marks.length))];
  const data = marks.map((mark) => ({
    value: placeOf(mark),
    symbolSize: standsOut(mark.trial) ? 12 : size,
    itemStyle: { color: colourOf(mark.trial), opacity: standsOut(mark.trial) ? 1 : opacity },
    ...styleOf(mark),
  }));
  const emphasis = { scale: 1.8, itemStyle: { color: theme.hovered, opacity: 1 } };
  return { type: "scatter", progressive: 0, emphasis, data };
}
