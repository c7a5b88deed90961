// Any result against any other, with the trials that no other beats by both.

/**
 * For a metric that is no objective, the name is all there is to go by. The reader can turn it round.
 * @type {(quantity: Quantity, chosen: string) => Aim}
 */
function aimFor({ aim, name }, chosen) {
  if (chosen === "low" || chosen === "high") return chosen;
  return aim ?? (/loss|err|time|latency|cost|size|mem|perplex|mse|mae|_ms|_s$|seconds/i.test(name) ? "low" : "high");
}

/**
 * In the order of the first axis, from its better end. Equal trials are all on it.
 * @template {{ x: number, y: number }} T
 * @param {T[]} points
 * @param {Aim[]} aims
 */
function frontOf(points, aims) {
  const [across, up] = aims.map((aim) => (aim === "low" ? 1 : -1));
  /** @type {T[]} */
  const front = [];
  for (const point of points.toSorted((a, b) => across * (a.x - b.x) || up * (a.y - b.y))) {
    const last = front.at(-1);
    if (!last || up * (point.y - last.y) < 0 || (point.x === last.x && point.y === last.y)) front.push(point);
  }
  return front;
}

function drawVersus() {
  const parts = /** @type {const} */ (["across", "acrossAim", "up", "upAim"]);
  const select = (/** @type {string} */ part) => /** @type {HTMLSelectElement} */ ($(`#versus [name=${part}]`));
  for (const part of parts) {
    const aim = part.endsWith("Aim") ? {} : { [`${part}Aim`]: "" };
    select(part).onchange = () => update({ [part]: select(part).value, ...aim });
  }
  /** @type {Quantity[]} */
  let axes = [];
  const charts = chartGrid("#versus .grid", ({ trial }) => [
    ...axes.map(({ name, of }) => [name, show(of(trial), 6)]),
    ...varyingPairs(trial.parameters),
  ]);

  watch([...parts, ...MARKS], () => {
    const all = results().filter(({ of }) => trials.some((trial) => isNumber(of(trial))));
    if (!showIf("#versus", page.metrics.length > 0 && all.length > 1 && trials.length > 1)) return;
    const up = all.find(({ key }) => key === state.up) ?? all[0];
    const across = all.find(({ key }) => key === state.across) ?? all[up === all[0] ? 1 : 0];
    axes = [across, up];
    const aims = [aimFor(across, state.acrossAim), aimFor(up, state.upAim)];
    const options = all.map(({ key, name }) => [key, name]);
    offer(select("across"), options, across.key);
    offer(select("up"), options, up.key);
    [select("acrossAim").value, select("upAim").value] = aims;

    const points = [...shownTrials].flatMap((trial) => {
      const [x, y] = [across.of(trial), up.of(trial)];
      return isNumber(x) && isNumber(y) ? [{ trial, x, y }] : [];
    });
    const front = frontOf(points, aims);
    const [onFront, byTrial] = [new Set(front), new Map(points.map((point) => [point.trial, point]))];
    const wanted = new Set([...sampleOf([...byTrial.keys()]), ...sampleOf(front.map(({ trial }) => trial))]);
    const dots = inDrawingOrder([...wanted]).flatMap((trial) => byTrial.get(trial) ?? []);
    const [width, height] = [scaleOf(points.map(({ x }) => x)), scaleOf(points.map(({ y }) => y))];
    const placeOf = (/** @type {(typeof points)[number]} */ { x, y }) => [width.place(x), height.place(y)];
    const lacking = shownTrials.size - points.length;
    const left = lacking
      ? ` ${counted(lacking, "trial")} without both values ${lacking === 1 ? "is" : "are"} left out.`
      : "";
    fill($("#versus small"), `Diamonds are the front: no other trial beats them by both.${left}`);
    const lineStyle = { color: theme.axis, width: 1.5 };
    charts(1)[0].draw(dots, {
      grid: { left: 72, right: 16, top: 10, bottom: 42 },
      xAxis: { ...width.axis, ...axisTitle(shorten(across.name, 40), 24) },
      yAxis: { ...height.axis, ...axisTitle(shorten(up.name, 28), 54) },
      series: [
        dotSeries(dots, placeOf, (point) => (onFront.has(point) ? { symbol: "diamond", symbolSize: 15 } : {})),
        { type: "line", step: "end", silent: true, showSymbol: false, z: 1, lineStyle, data: front.map(placeOf) },
      ],
    });
  });
}
