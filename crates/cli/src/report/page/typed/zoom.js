// Dragging a box on the curves to zoom. The zoom is part of the view, so nothing that redraws them can lose it.

/** A shorter drag is a click, and a thinner one leaves that direction as it is. */
const LEAST_DRAG = 8;

/** @param {LinkedChart} linked */
function zoomByDragging({ container, chart }) {
  const box = $("#curves .box");
  /** @type {number[] | null} */
  let start = null;

  /** @param {MouseEvent} event */
  const placeOf = ({ clientX, clientY }) => {
    const [frame, grid] = [container.getBoundingClientRect(), plotArea(chart)];
    const inside = (/** @type {number} */ at, /** @type {number} */ from, /** @type {number} */ size) =>
      Math.min(Math.max(at, from), from + size);
    return [inside(clientX - frame.x, grid.x, grid.width), inside(clientY - frame.y, grid.y, grid.height)];
  };
  /** @type {(from: number[], to: number[]) => number[][] | null} */
  const spansOf = (from, to) => {
    const { x, y, width, height } = plotArea(chart);
    const whole = [
      [x, x + width],
      [y, y + height],
    ];
    const spans = [0, 1].map((axis) => extent([from[axis], to[axis]]));
    const isWide = spans.map(([low, high]) => high - low >= LEAST_DRAG);
    return isWide.includes(true) ? spans.map((span, axis) => (isWide[axis] ? span : whole[axis])) : null;
  };

  container.addEventListener("pointerdown", (event) => {
    // A finger scrolls the page.
    start = event.pointerType !== "touch" && event.button === 0 ? placeOf(event) : null;
  });
  addEventListener("pointermove", (event) => {
    const spans = start && spansOf(start, placeOf(event));
    box.hidden = !spans;
    if (!spans) return;
    const [[left, right], [top, bottom]] = spans;
    box.style.cssText = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
  });
  addEventListener("pointerup", (event) => {
    const spans = start && spansOf(start, placeOf(event));
    start = null;
    box.hidden = true;
    if (!spans) return;
    const [[left, right], [top, bottom]] = spans;
    const [low, high] = [chart.convertFromPixel("grid", [left, bottom]), chart.convertFromPixel("grid", [right, top])];
    const zoom = [low[0], high[0], low[1], high[1]].map((end) => Number(end.toPrecision(8)));
    if (zoom[0] < zoom[1] && zoom[2] < zoom[3]) update({ zoom });
  });
  container.ondblclick = () => update({ zoom: [] });
  $("#unzoom").onclick = () => update({ zoom: [] });
}

/** @param {Chart} chart */
const plotArea = (chart) => chart.getModel().getComponent("grid").coordinateSystem.getRect();
