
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

/** ECharts would widen a logarithmic axis to whole powers of ten, and label the odd ends of a zoomed one. */
function fittedAxis([low, high], log, whole) {
  if (!(low < high) || (log && low <= 0)) return { type: log ? "log" : "value" };
  const customValues = (log ? logTicks : linearTicks)(low, high, whole);
  const axisLabel = { ...labelStyle(), hideOverlap: true, customValues, formatter: (value) => show(value, 6) };
  return { type: log ? "log" : "value", min: low, max: high, axisTick: { show: whole, customValues }, axisLabel };
}

function curvesOption(marks, log, logIterations) {
  const points = marks.flatMap((mark) => mark.points);
  const [iterations, values] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const opacity = state.compared.length ? 0.25 : opacityFor(marks.length);
  const colour = ({ trial, role }) => (role === "other" ? theme.quiet : role ? theme.accent : colourOf(trial));
  const lineStyle = (mark) => {
    if (mark.role === "other") return { color: colour(mark), width: 2, opacity: 1, type: "dashed" };
    if (mark.role || isCompared(mark.trial)) return { color: colour(mark), width: 3, opacity: 1 };
    return { color: colour(mark), width: marks.length > 50 ? 1 : 1.75, opacity };
  };
  const best = state.metric === 0 && state.selected.rank && isShown(state.selected) && state.selected;
  const replacedAt = branchesOf(state.selected).filter((it) => it.replaced).map((it) => it.to);
  const own = marks.filter((mark) => mark.trial === state.selected).flatMap((mark) => mark.points);
  const isZoomed = state.zoom.length > 0;
  const margin = (values[1] / values[0]) ** 0.04;
  const heights = isZoomed ? state.zoom.slice(2) : [values[0] / margin, values[1] * margin];
  // The family tree lies below, and its iterations should line up with these.
  const whole = logIterations ? fittedAxis(iterations, true, true) : { min: hasTree ? 0 : "dataMin" };
  return {
    grid: { left: 56, right: hasTree ? 64 : 20, top: 10, bottom: 38 },
    xAxis: { ...iterationAxis(), ...(isZoomed ? fittedAxis(state.zoom.slice(0, 2), logIterations, true) : whole) },
    yAxis: {
      type: "value",
      scale: true,
      axisLine: { show: false },
      axisTick: { show: false },
      axisLabel: { ...labelStyle(), formatter: (value) => show(value, 6) },
      splitLine: { lineStyle: { color: theme.grid } },
      ...((log || isZoomed) && fittedAxis(heights, log, false)),
    },
    series: [
      {
        type: "lines",
        coordinateSystem: "cartesian2d",
        polyline: true,
        clip: true,
        progressive: 0,
        emphasis: { lineStyle: { color: theme.hovered, width: 3, opacity: 1 } },
        data: marks.map((mark) => ({ coords: [mark.lead ?? mark.points[0], ...mark.points], lineStyle: lineStyle(mark) })),
      },
      {
        // A single report makes no line.
        type: "scatter",
        symbolSize: 6,
        silent: true,
        data: marks
          .filter((mark) => mark.points.length === 1)
          .map((mark) => ({ value: mark.points[0], itemStyle: { color: colour(mark) } })),
      },
      {
        type: "scatter",
        symbolSize: 10,
        silent: true,
        z: 5,
        itemStyle: { color: theme.card, borderColor: theme.accent, borderWidth: 2.5, opacity: 1 },
        data: best && points.length && (!log || best.score > 0) ? [[best.scoreIteration, best.score]] : [],
      },
      {
        type: "scatter",
        symbol: CROSS,
        symbolSize: 12,
        silent: true,
        z: 5,
        itemStyle: { color: theme.ink, opacity: 1 },
        data: own.filter(([iteration]) => replacedAt.includes(iteration)),
      },
      corners(points.length ? [0, 1].map((end) => [iterations[end], values[end]]) : []),
    ],
  };
}

function whyNoCurves() {
  if (!page.hasStorage) return "Without storage, no history is kept.";
  if (feed?.unread) return "The curves are on their way.";
  return trials.some((trial) => trial.iteration) ? "No history was found in the store." : "No trial has reported yet.";
}

function drawCurves() {
  const linked = linkedChart($("#curves .chart"), (mark, pixel) => {
    const { trial, points } = mark;
    const [at] = linked.chart.convertFromPixel("grid", pixel);
    const [iteration, value] = points.reduce((a, b) => (Math.abs(a[0] - at) <= Math.abs(b[0] - at) ? a : b));
    const here = [["iteration", show(iteration)], [page.metrics[state.metric], show(value, 6)]];
    if (trial.revisions) here.push(["revision", trial.revisions.findLast(([after]) => after < iteration)?.[1] ?? "–"]);
    return [whoseModel(mark, iteration), ...here, ...varyingPairs(parametersAt(trial, iteration))];
  });
  zoomByDragging(linked);
  $("#log").onchange = ({ target }) => update({ log: target.checked ? "on" : "off", zoom: [] });
  $("#log-iterations").onchange = ({ target }) => update({ logIterations: target.checked ? "on" : "off", zoom: [] });

  watch(["metricName", "log", "logIterations", "zoom", ...MARKS], () => {
    const isOneShot = trials.some((it) => it.phase === "Succeeded" && it.iteration) && trials.every((it) => it.iteration <= 1);
    if (!showIf("#curves", trials.length && !isOneShot)) return;
    const hasCurves = trials.some((trial) => trial.curves.some((curve) => curve.length));
    $("#curves").classList.toggle("bare", !hasCurves);
    fill($("#curves .empty"), !hasCurves && whyNoCurves());
    if (!hasCurves) return;

    const curveOf = (trial) => trial.curves[state.metric];
    const values = () => trials.flatMap((trial) => curveOf(trial).map((point) => point[1])).filter(isNumber);
    // Under early stopping, most trials would be a smudge at the left edge.
    const lengths = trials.map((trial) => trial.iteration).filter(Boolean).sort((a, b) => a - b);
    const isUneven = lengths.at(-1) >= 25 * lengths[lengths.length >> 1];
    const isOn = (chosen, byDefault, from) => (chosen ? chosen === "on" : byDefault()) && !(from <= 0);
    const log = isOn(state.log, () => wantsLog(values()), state.zoom[2]);
    const logIterations = isOn(state.logIterations, () => isUneven, state.zoom[0]);
    [$("#log").checked, $("#log-iterations").checked, $("#unzoom").hidden] = [log, logIterations, !state.zoom.length];

    const marks = drawnTrials()
      .flatMap((trial) => (trial === state.selected ? modelCurves(curveOf) : { trial, points: curveOf(trial) }))
      .flatMap(({ lead, ...mark }) => {
        const canLead = (points) => lead && points[0] === mark.points[0] && unbrokenPieces([lead], log).length;
        return unbrokenPieces(mark.points, log).map((points) => ({ ...mark, points, lead: canLead(points) ? lead : null }));
      });
    const notes = [
      page.metrics[state.metric],
      page.thinned && "long curves keep only their highs and lows",
      marks.some((mark) => mark.role === "other") && "orange follows the scored model, and dashes the trial's others",
    ];
    fill($("#curves small"), notes.filter(Boolean).join(" · "));
    linked.draw(marks, curvesOption(marks, log, logIterations));
  });
}
