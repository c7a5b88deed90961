// What the tests ask of a page. A place is a point in the window, scrolled into view.

function texts(selector) {
  return [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility()).map((it) => it.textContent);
}

function column(heading) {
  return texts(`tbody td:nth-child(${texts("th").indexOf(heading) + 1})`);
}

function boxOf(element) {
  element.scrollIntoView({ block: "center", inline: "center" });
  return element.getBoundingClientRect();
}

function placeOf(selector, text) {
  const matches = [...document.querySelectorAll(selector)];
  const box = boxOf(matches.find((it) => text === undefined || it.textContent === text));
  return [box.x + box.width / 2, box.y + box.height / 2];
}

function chart(section, index = 0) {
  return echarts.getInstanceByDom(document.querySelectorAll(`#${section} .chart`)[index]);
}

function placeIn(chart, point) {
  const [box, [x, y]] = [boxOf(chart.getDom()), chart.convertToPixel("grid", point)];
  return [box.x + x, box.y + y];
}

/** On a parallel axis, from 0 at the lowest value to 1 at the highest. */
function placeOnAxis(axis, height) {
  const parallel = chart("parallel").getModel().getComponent("parallel").coordinateSystem;
  const [box, [x, y]] = [boxOf(chart("parallel").getDom()), parallel.dataToPoint(height, parallel.dimensions[axis])];
  return [box.x + x, box.y + y];
}

function marks(chart, series = 0) {
  return chart.getOption().series[series].data;
}

function shapes(chart) {
  return chart.getZr().storage.getDisplayList(true);
}

/** The words that are painted on a chart. */
function words(chart) {
  return shapes(chart).filter((it) => it.type === "tspan").map((it) => it.style.text);
}

function highlighted(chart) {
  return shapes(chart).filter((it) => it.currentStates.includes("emphasis")).length;
}

function chooseMetric(index) {
  const select = document.querySelector("#metric");
  select.selectedIndex = index;
  select.dispatchEvent(new Event("change"));
}
