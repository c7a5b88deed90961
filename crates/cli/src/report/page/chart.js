
// What all charts share: a look, a tooltip, and the trial that is hovered or selected.

const LABEL = { color: "#64707d", fontSize: 11 };
const AXIS_NAME = { color: "#1c2530", fontSize: 12, fontWeight: 500 };
const HOVERED = "#d6336c";
const CROSS = "path://M1 0L5 4L9 0L10 1L6 5L10 9L9 10L5 6L1 10L0 9L4 5L0 1Z";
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
  nameTextStyle: LABEL,
  minInterval: 1,
  max: "dataMax",
  axisLine: { onZero: false, lineStyle: { color: "#adb5bd" } },
  axisLabel: { ...LABEL, hideOverlap: true },
  splitLine: { show: false },
});

/** Series of lines don't stretch their axes, so this one does it for them. */
const corners = (data) => ({ type: "scatter", data, symbolSize: 0, silent: true });

const varyingPairs = (values, some = everVarying) => some.map(({ name, index }) => [name, show(values[index])]);

function showTooltip(trial, pairs, pointer) {
  const tooltip = $("#tooltip");
  const brief = pairs.slice(0, 16).map((pair) => pair.map((text) => shorten(text, 60)));
  tooltip.replaceChildren(element("b", {}, trial.name), " ", phaseBadge(trial.phase), pairList(brief));
  tooltip.hidden = false;
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  tooltip.style.left = beside(pointer.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = beside(pointer.clientY, tooltip.offsetHeight, innerHeight);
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
    showTooltip(mark.trial, describe(mark, [event.event.offsetX, event.event.offsetY]), event.event.event);
    update({ hovered: mark.trial });
  });
  chart.on("mouseout", leave);
  chart.on("globalout", leave);
  chart.on("click", (event) => markAt(event) && update({ selected: markAt(event).trial }));
  watch(["hovered"], () => {
    if (lit.length) chart.dispatchAction({ type: "downplay", seriesIndex: 0, dataIndex: lit });
    lit = marks.flatMap((mark, index) => (mark.trial === state.hovered ? [index] : []));
    if (lit.length) chart.dispatchAction({ type: "highlight", seriesIndex: 0, dataIndex: lit });
  });
  new ResizeObserver(() => {
    if (container.clientWidth && container.clientWidth !== chart.getWidth()) chart.resize();
  }).observe(container);
  return {
    chart,
    /** With `merge`, the chart keeps its zoom and the ranges dragged on it. */
    draw(newMarks, option, merge = false) {
      marks = newMarks;
      chart.setOption({ ...LOOK, ...option }, { notMerge: !merge });
    },
  };
}

/** Says why a section has no chart. */
function leaveEmpty(section, why) {
  const title = element("h2", {}, $(`${section} h2`).firstChild.textContent);
  $(section).replaceChildren(title, element("p", { className: "empty" }, why));
}
