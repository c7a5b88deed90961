
// The chosen metric over the iterations, a line for each trial.

/** Cuts a curve where it has no value that can be drawn. */
function unbrokenPieces(points, log) {
  const pieces = [[]];
  for (const point of points) {
    if (point[1] === null || (log && point[1] <= 0)) pieces.push([]);
    else pieces.at(-1).push(point);
  }
  return pieces.filter((piece) => piece.length);
}

function curvesOption(marks, log) {
  const points = marks.flatMap((mark) => mark.points);
  const [iterations, values] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const opacity = opacityFor(marks.length);
  const lineStyle = (trial) =>
    trial === state.selected
      ? { color: ACCENT, width: 3, opacity: 1 }
      : { color: trial.colour, width: marks.length > 50 ? 1 : 1.75, opacity };
  const best = state.metric === 0 && state.selected.rank && isShown(state.selected) && state.selected;
  const replacedAt = branches.filter((it) => it.trial === state.selected && it.replaced).map((it) => it.to);
  const own = marks.filter((mark) => mark.trial === state.selected).flatMap((mark) => mark.points);
  // The family tree lies below, and its iterations should line up with these.
  const across = $("#log-iterations").checked ? { type: "log", min: "dataMin" } : { min: hasTree ? 0 : "dataMin" };
  return {
    grid: { left: 56, right: hasTree ? 64 : 20, top: 26, bottom: 38 },
    toolbox: { top: -6, right: 10, itemSize: 13, feature: { dataZoom: { filterMode: "none" } } },
    xAxis: { ...iterationAxis(), ...across },
    yAxis: {
      type: log ? "log" : "value",
      scale: true,
      axisLine: { show: false },
      axisTick: { show: false },
      axisLabel: { ...LABEL, formatter: (value) => show(value, 6) },
      splitLine: { lineStyle: { color: "#eef0f3" } },
    },
    series: [
      {
        type: "lines",
        coordinateSystem: "cartesian2d",
        polyline: true,
        clip: true,
        progressive: 0,
        emphasis: { lineStyle: { color: HOVERED, width: 3, opacity: 1 } },
        data: marks.map(({ trial, points }) => ({ coords: [points[0], ...points], lineStyle: lineStyle(trial) })),
      },
      {
        // A single report makes no line.
        type: "scatter",
        symbolSize: 6,
        silent: true,
        data: marks
          .filter((mark) => mark.points.length === 1)
          .map(({ trial, points }) => ({ value: points[0], itemStyle: { color: colourOf(trial) } })),
      },
      {
        type: "scatter",
        symbolSize: 10,
        silent: true,
        z: 5,
        itemStyle: { color: "#fff", borderColor: ACCENT, borderWidth: 2.5, opacity: 1 },
        data: best && (!log || best.score > 0) ? [[best.scoreIteration, best.score]] : [],
      },
      {
        type: "scatter",
        symbol: CROSS,
        symbolSize: 12,
        silent: true,
        z: 5,
        itemStyle: { color: AXIS_NAME.color, opacity: 1 },
        data: own.filter(([iteration]) => replacedAt.includes(iteration)),
      },
      corners(points.length ? [0, 1].map((end) => [iterations[end], values[end]]) : []),
    ],
  };
}

function drawCurves() {
  if (!trials.some((trial) => trial.curves.some((curve) => curve.length))) {
    const why = page.hasStorage ? "No history was found in the store." : "Without storage, no history is kept.";
    return leaveEmpty("#curves", why);
  }
  const { chart, draw } = linkedChart($("#curves .chart"), ({ trial, points }, pixel) => {
    const [at] = chart.convertFromPixel("grid", pixel);
    const [iteration, value] = points.reduce((a, b) => (Math.abs(a[0] - at) <= Math.abs(b[0] - at) ? a : b));
    const here = [["iteration", show(iteration)], [page.metrics[state.metric], show(value, 6)]];
    if (trial.revisions) here.push(["revision", trial.revisions.findLast(([after]) => after < iteration)?.[1] ?? "–"]);
    return [...here, ...varyingPairs(parametersAt(trial, iteration))];
  });
  const redraw = (merge) => {
    const log = $("#log").checked;
    const marks = inDrawingOrder(trials.filter(isShown)).flatMap((trial) =>
      unbrokenPieces(trial.curves[state.metric], log).map((points) => ({ trial, points })),
    );
    draw(marks, curvesOption(marks, log), merge);
  };
  // Under early stopping, most trials would be a smudge at the left edge.
  const lengths = trials.map((trial) => trial.iteration).filter(Boolean).sort((a, b) => a - b);
  $("#log-iterations").checked = lengths.at(-1) >= 25 * lengths[lengths.length >> 1];
  let drawnMetric = null;
  watch(["metric", "selected", "search", "brushed"], () => {
    const isNew = drawnMetric !== state.metric;
    if (isNew) {
      const values = trials.flatMap((trial) => trial.curves[state.metric].map((point) => point[1]));
      $("#log").checked = wantsLog(values.filter(isNumber));
      const thinned = page.thinned ? " · long curves keep only their highs and lows" : "";
      $("#curves small").textContent = page.metrics[state.metric] + thinned;
    }
    drawnMetric = state.metric;
    redraw(!isNew);
  });
  $("#curves h2").onchange = () => redraw(false);
}
