
// How the outcome depends on the parameters: all of them at once, and one at a time.

const MOST_PLOTTED = 24;
const plotted = varying.slice(0, MOST_PLOTTED).map((parameter) => ({ ...parameter, scale: parameterScale(parameter) }));
const axisName = ({ name, log }) => shorten(name, 22) + (log ? " (log)" : "");

function drawParallel() {
  const container = $("#parallel .chart");
  container.style.minWidth = `${(plotted.length + 1) * 120}px`;
  const { chart, draw } = linkedChart(container);
  let drawn = { metric: null };
  let marks = [];

  watch(["metric", "selected", "search", "brushed"], () => {
    const keepRanges = drawn.metric === state.metric && state.brushed !== null;
    const isUpToDate = keepRanges && drawn.selected === state.selected && drawn.search === state.search;
    drawn = { ...state };
    // ECharts has dimmed the lines outside the ranges by itself.
    if (isUpToDate) return;

    const axes = plotted.map((it) => ({ ...it, name: axisName(it), of: (trial) => trial.parameters[it.index] }));
    if (page.metrics.length) axes.push({ ...outcome(), name: axisName(outcome()), scale: outcomeScale(trials) });
    marks = inDrawingOrder(trials).map((trial) => ({ trial }));
    const data = marks.map(({ trial }) => ({
      value: axes.map(({ scale, of }) => scale.place(of(trial))),
      lineStyle: {
        color: matchesSearch(trial) ? colourOf(trial) : "#adb5bd14",
        width: trial === state.selected ? 3 : trials.length > 50 ? 1 : 1.75,
        opacity: trial === state.selected ? 1 : opacityFor(trials.length),
      },
    }));
    const emphasis = { lineStyle: { color: HOVERED, width: 3, opacity: 1 } };
    const series = [{ type: "parallel", progressive: 0, inactiveOpacity: 0.03, activeOpacity: 0.8, emphasis, data }];
    const parallelAxis = axes.map(({ name, scale: { axis } }, dim) => ({
      ...axis,
      dim,
      name,
      nameTextStyle: AXIS_NAME,
      realtime: false,
      areaSelectStyle: { width: 24, color: ACCENT, borderColor: ACCENT, opacity: 0.25 },
      axisLabel: { ...axis.axisLabel, color: AXIS_NAME.color, backgroundColor: "#ffffffd0", padding: [1, 2] },
    }));
    const frame = { parallel: { left: 60, right: 80, top: 36, bottom: 10 }, parallelAxis };
    draw(marks, keepRanges ? { series } : { ...frame, series }, keepRanges);
  });

  const ranges = new Map();
  watch(["brushed"], () => state.brushed === null && ranges.clear());
  chart.on("axisareaselected", ({ parallelAxisId, intervals }) => {
    ranges.set(parallelAxisId, intervals);
    const inside = chart.getModel().getSeriesByIndex(0).getRawIndicesByActiveState("active");
    const isBrushed = [...ranges.values()].some((some) => some.length);
    update({ brushed: isBrushed ? new Set(inside.map((index) => marks[index].trial)) : null });
  });
}

function drawScatters() {
  const containers = plotted.map(() => element("div", { className: "chart" }));
  $("#scatter .grid").append(...containers);
  const charts = containers.map((container) => linkedChart(container));
  const notes = [
    page.branches.length > 0 && "Each trial has the values that it reached its score with.",
    varying.length > MOST_PLOTTED && `The first ${MOST_PLOTTED} of ${varying.length} parameters.`,
  ];
  $("#scatter small").textContent = notes.filter(Boolean).join(" ");

  watch(["metric", "selected", "search", "brushed"], () => {
    const { name, of } = outcome();
    const shown = inDrawingOrder(trials.filter(isShown));
    const height = outcomeScale(shown);
    const [size, opacity] = [shown.length > 100 ? 5 : 9, Math.max(0.6, opacityFor(shown.length))];
    $("#scatter h2 span").textContent = `${objective && state.metric === 0 ? "Score" : name} against each parameter`;
    plotted.forEach((parameter, at) => {
      const across = ({ parameters: { [parameter.index]: value }, jitter }) =>
        parameter.scale.place(value) + (trials.length > 20 ? jitter * parameter.scale.room(value) : 0);
      const data = shown.map((trial) => ({
        value: [across(trial), height.place(of(trial))],
        symbolSize: trial === state.selected ? 12 : size,
        itemStyle: { color: colourOf(trial), opacity: trial === state.selected ? 1 : opacity },
      }));
      const emphasis = { scale: 12 / size, itemStyle: { color: HOVERED, opacity: 1 } };
      const label = { name: axisName(parameter), nameLocation: "middle", nameGap: 24, nameTextStyle: AXIS_NAME };
      charts[at].draw(shown.map((trial) => ({ trial })), {
        grid: { left: 52, right: 12, top: 10, bottom: 42 },
        xAxis: { ...parameter.scale.axis, ...label },
        yAxis: height.axis,
        series: [{ type: "scatter", progressive: 0, emphasis, data }],
      }, true);
    });
  });
}

/** The score against each further objective. */
function drawFront() {
  const containers = others.map(() => element("div", { className: "chart" }));
  $("#front .grid").append(...containers);
  const describe = ({ trial }) => [
    [objective.metric, show(trial.score, 6)],
    ...others.map(({ metric }, at) => [metric, show(trial.others[at], 6)]),
    ...varyingPairs(trial.parameters),
  ];
  const charts = containers.map((container) => linkedChart(container, describe));
  const scaleOf = (values) => makeScale(values, { log: wantsLog(values.filter(isNumber)) }, "none");
  const named = (name, nameGap) => ({ name, nameLocation: "middle", nameGap, nameTextStyle: AXIS_NAME });

  watch(["selected", "search", "brushed"], () => {
    const shown = inDrawingOrder(trials.filter((trial) => trial.rank && isShown(trial)));
    const height = scaleOf(shown.map((trial) => trial.score));
    others.forEach(({ metric }, at) => {
      const across = scaleOf(shown.map((trial) => trial.others[at]));
      const data = shown.map((trial) => ({
        value: [across.place(trial.others[at]), height.place(trial.score)],
        symbol: trial.pareto ? "diamond" : "circle",
        symbolSize: trial.pareto ? 14 : 6,
        itemStyle: { color: trial.pareto || trial === state.selected ? colourOf(trial) : UNSCORED, opacity: 1 },
      }));
      charts[at].draw(shown.map((trial) => ({ trial })), {
        grid: { left: 72, right: 12, top: 10, bottom: 42 },
        xAxis: { ...across.axis, ...named(metric, 24) },
        yAxis: { ...height.axis, ...named(objective.metric, 52) },
        series: [{ type: "scatter", progressive: 0, emphasis: { itemStyle: { color: HOVERED } }, data }],
      });
    });
  });
}
