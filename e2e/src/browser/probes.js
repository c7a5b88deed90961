// What the tests ask of a page. A place is a point in the window, scrolled into view.

function texts(selector) {
  return [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility()).map((it) => it.textContent);
}

function column(heading) {
  return texts(`#trials tbody td:nth-child(${texts("#trials th").indexOf(heading) + 1})`);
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

function choose(selector, value) {
  const select = document.querySelector(selector);
  select.value = value;
  select.dispatchEvent(new Event("change"));
}

/** The values at the left, right, bottom and top of a chart's plot. */
function bounds(chart) {
  return ["xAxis", "yAxis"].flatMap((axis) => chart.getModel().getComponent(axis).axis.scale.getExtent());
}

/** Where the marks that are lit have their last points. */
function litEnds(chart) {
  const data = chart.getModel().getSeriesByIndex(0).getData();
  return marks(chart)
    .filter((_, at) => data.getItemGraphicEl(at).childAt(0).currentStates.includes("emphasis"))
    .map((mark) => mark.coords.at(-1));
}

function isOnScreen(selector, text) {
  const element = [...document.querySelectorAll(selector)].find((it) => text === undefined || it.textContent === text);
  const box = element.getBoundingClientRect();
  return box.width > 0 && box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight;
}

/** As WCAG 2 defines it, of two opaque colours in any of CSS's forms. */
function contrast(...colours) {
  const [dark, light] = colours
    .map((colour) => echarts.color.parse(colour).slice(0, 3).map((it) => it / 255))
    .map((parts) => parts.map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)))
    .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue)
    .sort((a, b) => a - b);
  return (light + 0.05) / (dark + 0.05);
}

function backdrop(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? backdrop(element.parentElement) : colour;
}

/** Each visible text, control's edge and mark, with its contrast and the least that level AA allows it. */
function contrasts() {
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const hasText = (it) => [...it.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const written = visible("body *").filter((it) => hasText(it) || it.matches("select, #search"));
  const painted = visible(".chart").flatMap((dom) => {
    const [drawn, behind] = [echarts.getInstanceByDom(dom), backdrop(dom)];
    const colours = marks(drawn).map((mark) => (mark.lineStyle ?? mark.itemStyle).color);
    return [
      ...shapes(drawn).filter((it) => it.type === "tspan").map(({ style }) => [style.text, style.fill, behind, 4.5]),
      // What a filter has left out is faint on purpose.
      ...colours.filter((it) => echarts.color.parse(it)[3] === 1).map((it) => ["a mark", it, behind, 3]),
    ];
  });
  const search = document.querySelector("#search");
  return [
    ...written.map((it) => [it.textContent, getComputedStyle(it).color, backdrop(it), 4.5]),
    ["the placeholder", getComputedStyle(search, "::placeholder").color, backdrop(search), 4.5],
    ...visible("select, #search").map((it) => ["an edge", getComputedStyle(it).borderColor, backdrop(it.parentElement), 3]),
    ...painted,
  ].map(([what, colour, behind, least]) => ({ what, colour, behind, least, found: contrast(colour, behind) }));
}

/** Notes when the page begins to wait for being seen again. */
function watchForSleep() {
  document.addEventListener = (type) => (window.isAsleep = type === "visibilitychange");
}
