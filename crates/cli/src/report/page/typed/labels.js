// Short names for the values along an axis.

const LONGEST_LABEL = 14;

/** @type {(value: unknown) => Cell} */
const asCell = (value) => (isNumber(value) || typeof value === "string" ? value : JSON.stringify(value));

/**
 * The values in a map, which the page has as JSON. Nothing if it is no map.
 * @param {Cell} value
 * @returns {Cell[] | null}
 */
function valuesInMap(value) {
  if (typeof value !== "string" || !value.startsWith("{")) return null;
  try {
    return Object.values(JSON.parse(value)).map(asCell);
  } catch {
    return null;
  }
}

/**
 * Of the forms that are short enough, the first that tells all the values apart.
 * @param {Cell[]} values
 */
function labelsFor(values) {
  const whole = values.map((it) => show(it, 6));
  const brief = values.map(
    (it, at) =>
      valuesInMap(it)
        ?.map((part) => show(part))
        .join(" ") || whole[at],
  );
  const start = (/** @type {string} */ text) => shorten(text, LONGEST_LABEL);
  const end = (/** @type {string} */ text) =>
    text.length > LONGEST_LABEL ? `…${[...text].slice(1 - LONGEST_LABEL).join("")}` : text;
  const forms = [brief.map(start), brief.map(end), whole.map(start), whole.map(end)];
  return (
    forms.find((form) => new Set(form).size === form.length) ?? brief.map((text, at) => start(`${at + 1}: ${text}`))
  );
}
