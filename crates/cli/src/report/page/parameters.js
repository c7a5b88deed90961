
// How the outcome depends on the parameters: all of them at once, and one at a time.

const MOST_PLOTTED = 24;
const plottedNow = () => varying.slice(0, MOST_PLOTTED).map((it) => ({ ...it, scale: parameterScale(it) }));
const axisName = ({ name, log }) => shorten(name, 22) + (log ? " (log)" : "");

function drawParallel() {
  const container = $("#parallel .chart");
  const { chart, draw } = linkedChart(container);
  let axes = [];

  watch(["metricName", ...MARKS], () => {
    const plotted = plottedNow();
    if (!showIf("#parallel", plotted.length > 0 && plotted.length + page.metrics.length > 1)) return;
    const rangeOn = ({ key }) => state.ranges.find((range) => range.key === key);
    // A metric keeps its axis for as long as it filters.
    const metrics = page.metrics.map((_, at) => metricQuantity(at)).filter((it, at) => at === state.metric || rangeOn(it));
    axes = [
      ...plotted.map((it) => ({ ...it, ...parameterQuantity(it) })),
      ...metrics.map((it) => ({ ...it, scale: scaleOf(trials.map(it.of)) })),
    ];
    container.style.minWidth = `${axes.length * 120}px`;
    const shown = drawnTrials();
    const hidden = sampleOf(trials.filter((trial) => !isShown(trial)), Math.max(0, MOST_DRAWN - shown.length));
    const marks = [...hidden, ...shown].map((trial) => ({ trial }));
    const data = marks.map(({ trial }) => ({
      value: axes.map(({ scale, of }) => scale.place(of(trial))),
      lineStyle: {
        color: isShown(trial) ? colourOf(trial) : `${theme.unscored}20`,
        width: standsOut(trial) ? 3 : trials.length > 50 ? 1 : 1.75,
        opacity: standsOut(trial) ? 1 : opacityFor(trials.length),
      },
    }));
    const emphasis = { lineStyle: { color: theme.hovered, width: 3, opacity: 1 } };
    const series = [{ type: "parallel", progressive: 0, inactiveOpacity: 0.8, activeOpacity: 0.8, emphasis, data }];
    const parallelAxis = axes.map((it, dim) => ({
      ...it.scale.axis,
      id: String(dim),
      dim,
      name: axisName(it),
      nameTextStyle: axisNameStyle(),
      realtime: false,
      areaSelectStyle: { width: 24, color: theme.accent, borderColor: theme.accent, opacity: 0.25 },
      axisLabel: { ...it.scale.axis.axisLabel, color: theme.ink, backgroundColor: `${theme.card}d0`, padding: [1, 2] },
    }));
    const select = (axis, dim) => ({
      type: "axisAreaSelect",
      parallelAxisId: String(dim),
      intervals: axis.scale.intervalsOf(rangeOn(axis)),
    });
    const actions = axes.flatMap((axis, dim) => (rangeOn(axis) ? select(axis, dim) : []));
    draw(marks, { parallel: { left: 60, right: 80, top: 36, bottom: 10 }, parallelAxis, series }, () => {
      if (!actions.length) return;
      // An axis draws its bands only at an action for another, and then in ECharts' own grey.
      const last = { type: "axisAreaSelect", parallelAxisId: "none", intervals: [] };
      for (const action of [...actions, last]) chart.dispatchAction(action, { silent: true });
      const bands = chart.getZr().storage.getDisplayList(true).filter(({ name }) => name === "main");
      for (const band of bands) band.setStyle({ fill: theme.accent, stroke: theme.accent, opacity: 0.25 });
    });
  });

  chart.on("axisareaselected", ({ parallelAxisId, intervals }) => {
    const { key, scale } = axes[parallelAxisId];
    const dragged = intervals.length ? [{ key, ...scale.within(intervals) }] : [];
    // ECharts is still busy with the drag, and can't draw afresh yet.
    queueMicrotask(() => update({ ranges: [...state.ranges.filter((it) => it.key !== key), ...dragged], rows: "" }));
  });
}

function drawScatters() {
  const grid = chartGrid("#scatter .grid");

  watch(["metricName", ...MARKS], () => {
    const plotted = plottedNow();
    if (!showIf("#scatter", plotted.length > 0 && page.metrics.length > 0)) return;
    const charts = grid(plotted.length);
    const notes = [
      page.branches.length > 0 && "Each trial has the values that it reached its score with.",
      varying.length > MOST_PLOTTED && `The first ${MOST_PLOTTED} of ${varying.length} parameters.`,
    ];
    $("#scatter small").textContent = notes.filter(Boolean).join(" ");
    const { name, of } = outcome();
    const shown = drawnTrials();
    const [height, marks] = [outcomeScale(shown), shown.map((trial) => ({ trial }))];
    $("#scatter h2 span").textContent = `${objective && state.metric === 0 ? "Score" : name} against each parameter`;
    plotted.forEach((parameter, at) => {
      const across = ({ parameters: { [parameter.index]: value }, jitter }) =>
        parameter.scale.place(value) + (trials.length > 20 ? jitter * parameter.scale.room(value) : 0);
      charts[at].draw(marks, {
        grid: { left: 52, right: 12, top: 10, bottom: 42 },
        xAxis: { ...parameter.scale.axis, ...axisTitle(axisName(parameter), 24) },
        yAxis: height.axis,
        series: [dotSeries(marks, ({ trial }) => [across(trial), height.place(of(trial))])],
      });
    });
  });
}

/** The score against each further objective. */
function drawFront() {
  const describe = ({ trial }) => [
    [objective.metric, show(trial.score, 6)],
    ...others.map(({ metric }, at) => [metric, show(trial.others[at], 6)]),
    ...varyingPairs(trial.parameters),
  ];
  const grid = chartGrid("#front .grid", describe);

  watch(MARKS, () => {
    if (!showIf("#front", trials.some((trial) => trial.pareto))) return;
    const charts = grid(others.length);
    const sampled = new Set(drawnTrials());
    const shown = inDrawingOrder(trials.filter((it) => it.rank && (sampled.has(it) || (it.pareto && isShown(it)))));
    const height = scaleOf(shown.map((trial) => trial.score));
    others.forEach(({ metric }, at) => {
      const across = scaleOf(shown.map((trial) => trial.others[at]));
      const data = shown.map((trial) => ({
        value: [across.place(trial.others[at]), height.place(trial.score)],
        symbol: trial.pareto ? "diamond" : "circle",
        symbolSize: trial.pareto ? 14 : 6,
        itemStyle: { color: trial.pareto || standsOut(trial) ? colourOf(trial) : theme.unscored, opacity: 1 },
      }));
      charts[at].draw(shown.map((trial) => ({ trial })), {
        grid: { left: 72, right: 12, top: 10, bottom: 42 },
        xAxis: { ...across.axis, ...axisTitle(metric, 24) },
        yAxis: { ...height.axis, ...axisTitle(objective.metric, 52) },
        series: [{ type: "scatter", progressive: 0, emphasis: { itemStyle: { color: theme.hovered } }, data }],
      });
    });
  });
}
