// Small pieces of the page that several sections use.

/**
 * Replaces the content only if it differs, so that an update takes away neither the focus nor selected text.
 * Handlers may thus be older than the data, and must go by names.
 * @param {HTMLElement} container
 * @param {...Child} children
 */
function fill(container, ...children) {
  const [fresh, present] = [[...element("div", {}, ...children).childNodes], [...container.childNodes]];
  if (fresh.length === present.length && fresh.every((node, at) => node.isEqualNode(present[at]))) return;
  const focused = container.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const kept = fresh.map((node, at) => (node.isEqualNode(present[at]) ? present[at] : node));
  for (const [at, node] of kept.entries()) {
    if (!present[at]) container.append(node);
    else if (node !== present[at]) present[at].replaceWith(node);
  }
  for (const node of present.slice(kept.length)) node.remove();
  if (!focused) return;
  /** @type {HTMLElement | null} */
  const successor = container.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  successor?.focus({ preventScroll: true });
}

/**
 * The key says what the element is for, so that `fill` can tell it from a look-alike and give it the focus back.
 * @template {HTMLElement} T
 * @param {string} key
 * @param {T} made
 */
function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {object} [properties]
 */
const button = (text, onclick, properties = {}, key = text) =>
  keyed(key, element("button", { type: "button", onclick, ...properties }, text));

/** @param {...Child} children */
const note = (...children) => element("div", { className: "note" }, ...children);

/** @param {number} number */
const showCount = (number) => number.toLocaleString("en");

/** @type {(number: number, noun: string) => string} */
const counted = (number, noun) => `${showCount(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} text */
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options Each is a value and its text.
 * @param {string} chosen
 */
function offer(select, options, chosen) {
  fill(select, ...options.map(([value, text]) => element("option", { value }, text)));
  if (select.value !== chosen) select.value = chosen;
}

/**
 * Hides a section that this Experiment has nothing for.
 * @param {string} selector
 * @param {unknown} isThere
 */
function showIf(selector, isThere) {
  $(selector).hidden = !isThere;
  return Boolean(isThere);
}

/**
 * A grid of as many charts as are wanted at the moment.
 * @param {string} selector
 * @param {(mark: Mark) => string[][]} [describe]
 * @returns {(count: number) => LinkedChart[]}
 */
function chartGrid(selector, describe) {
  /** @type {LinkedChart[]} */
  const charts = [];
  return (count) => {
    while (charts.length < count) {
      charts.push(linkedChart($(selector).appendChild(element("div", { className: "chart" })), describe));
    }
    for (const [at, { container }] of charts.entries()) container.hidden = at >= count;
    return charts;
  };
}

/** @type {(name: string, nameGap: number) => object} */
const axisTitle = (name, nameGap) => ({ name, nameLocation: "middle", nameGap, nameTextStyle: axisNameStyle() });

/** @param {Cell[]} values */
const scaleOf = (values) => makeScale(values, { log: wantsLog(values.filter(isNumber)) }, "none");
