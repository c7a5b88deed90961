
// What all charts share: a look, a tooltip, and the trial that is hovered or selected.

const labelStyle = () => ({ color: theme.quiet, fontSize: 11 });
const axisNameStyle = () => ({ color: theme.ink, fontSize: 12, fontWeight: 500 });
const CROSS = "path://M1 0L5 4L9 0L10 1L6 5L10 9L9 10L5 6L1 10L0 9L4 5L0 1Z";
/** In pixels beyond the window. */
const NEARBY = 100;
const LOOK = {
  animation: false,
  // With more shapes than this, a highlight is painted on a layer of its own and the rest is left alone.
  hoverLayerThreshold: 200,
  textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
};

/** Many marks must be fainter than few. */
const opacityFor = (count) => Math.max(0.3, Math.min(0.9, 6 / Math.sqrt(count)));

const iterationAxis = () => ({
  type: "value",
  name: "iteration",
  nameLocation: "middle",
  nameGap: 24,
  nameTextStyle: labelStyle(),
  minInterval: 1,
  max: "dataMax",
  axisLine: { onZero: false, lineStyle: { color: theme.axis } },
  axisLabel: { ...labelStyle(), hideOverlap: true },
  splitLine: { show: false },
});

/** Series of lines don't stretch their axes, so this one does it for them. */
const corners = (data) => ({ type: "scatter", data, symbolSize: 0, silent: true });

const varyingPairs = (values, some = everVarying) => some.map(({ name, index }) => [name, show(values[index])]);

/** A text among the pairs is a remark. */
function showTooltip(trial, pairs, [x, y]) {
  const tooltip = $("#tooltip");
  const brief = pairs.filter(Array.isArray).slice(0, 16).map((pair) => pair.map((text) => shorten(text, 60)));
  const remarks = pairs.filter((it) => it && !Array.isArray(it)).map((text) => note(text));
  tooltip.replaceChildren(element("b", {}, trial.name), " ", phaseBadge(trial.phase), ...remarks, pairList(brief));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  tooltip.style.left = beside(x, tooltip.offsetWidth, clientWidth);
  tooltip.style.top = beside(y, tooltip.offsetHeight, clientHeight);
}

function describeTrial(trial) {
  const { name, of } = outcome();
  return [...(page.metrics.length ? [[name, show(of(trial), 6)]] : []), ...varyingPairs(trial.parameters)];
}

/**
 * A chart whose first series has a datum for each of its marks. A mark is an object with a `trial`.
 * `describe` gives the tooltip's pairs for a mark and the pointer's place in pixels.
 */
function linkedChart(container, describe = (mark) => describeTrial(mark.trial)) {
  const chart = echarts.init(container);
  let marks = [];
  let lit = [];
  const markAt = (event) => (event.seriesIndex === 0 ? marks[event.dataIndex] : undefined);
  const leave = () => {
    $("#tooltip").hidden = true;
    update({ hovered: null });
  };
  chart.on("mousemove", (event) => {
    const mark = markAt(event);
    if (!mark) return;
    // A touch has no place in the window, only one in the chart.
    const [{ x, y }, { offsetX, offsetY }] = [container.getBoundingClientRect(), event.event];
    showTooltip(mark.trial, describe(mark, [offsetX, offsetY]), [x + offsetX, y + offsetY]);
    update({ hovered: mark.trial.name });
  });
  chart.on("mouseout", leave);
  chart.on("globalout", leave);
  chart.on("click", (event) => markAt(event) && pick(markAt(event).trial.name));
  // ECharts takes a slow tap for none.
  let touched = null;
  chart.on("mousedown", (event) => (touched = markAt(event)));
  for (const type of ["touchstart", "touchmove"]) {
    container.addEventListener(type, () => (touched = null), { capture: true, passive: true });
  }
  container.addEventListener("touchend", (event) => {
    if (!touched) return;
    // The click that follows would land on the panel that has risen under the finger.
    event.preventDefault();
    pick(touched.trial.name);
  });
  const light = (name) => {
    if (lit.length) chart.dispatchAction({ type: "downplay", seriesIndex: 0, dataIndex: lit });
    lit = marks.flatMap((mark, index) => (mark.trial.name === name ? [index] : []));
    if (lit.length) chart.dispatchAction({ type: "highlight", seriesIndex: 0, dataIndex: lit });
  };
  watch(["hovered"], () => light(state.hovered));
  const fit = () => {
    const { clientWidth, clientHeight } = container;
    if (clientWidth && (clientWidth !== chart.getWidth() || clientHeight !== chart.getHeight())) chart.resize();
  };
  new ResizeObserver(fit).observe(container);
  let waiting = null;
  const catchUp = () => {
    if (!waiting) return;
    const { newMarks, option, after } = waiting;
    waiting = null;
    // A highlight goes by a mark's index, which is about to be another trial's.
    light(null);
    marks = newMarks;
    fit();
    chart.setOption({ ...LOOK, ...option }, { notMerge: true });
    after?.();
    light(state.hovered);
  };
  const nearby = { rootMargin: `${NEARBY}px 0px` };
  new IntersectionObserver((entries) => entries.at(-1).isIntersecting && catchUp(), nearby).observe(container);
  addEventListener("beforeprint", catchUp);
  return {
    container,
    chart,
    /** Of a huge search, a chart is drawn once it is about to be seen. `after` follows the drawing. */
    draw(newMarks, option, after) {
      waiting = { newMarks, option, after };
      if (trials.length <= MOST_DRAWN) return catchUp();
      // By then the other sections have their heights.
      queueMicrotask(() => {
        const { top, bottom } = container.getBoundingClientRect();
        if (top <= innerHeight + NEARBY + 1 && bottom >= -NEARBY - 1) catchUp();
      });
    },
  };
}
