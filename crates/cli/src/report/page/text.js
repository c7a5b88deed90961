// Values as text, and text as elements. Nothing on this page is ever parsed as HTML.

const $ = (selector) => document.querySelector(selector);

/** A child that is a string becomes a text node, and one that is null or false is left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const isNumber = (value) => typeof value === "number";

function show(value, digits = 4) {
  if (value === null) return "–";
  if (!isNumber(value)) return value;
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e9) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return size < 1e-4 || size >= 1e6 ? rounded.toExponential().replace("+", "") : String(rounded);
}

function showDuration(seconds) {
  if (seconds === null) return "–";
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const shorten = (text, length) => (text.length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

const phaseBadge = (phase) => element("span", { className: `phase ${phase}` }, phase);

/** Takes [name, text] pairs. */
function pairList(pairs) {
  const items = pairs.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return element("dl", { className: "pairs" }, ...items);
}

const collator = new Intl.Collator("en", { numeric: true });

/** Numbers come before text. */
function compareValues(a, b) {
  if (isNumber(a) && isNumber(b)) return a - b;
  return isNumber(b) - isNumber(a) || collator.compare(a, b);
}
