// What is typed into the filter: words, numbers, and comparisons such as lr>0.001 or optimizer.kind=adam.

const OPERATOR = /(<=|>=|!=|==|=|<|>)/;

/** @param {string} text */
const numberIn = (text) => (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/.test(text) ? Number(text) : null);

/**
 * A field of a parameter whose values are maps or lists, which the page has as JSON.
 * @param {string} name
 * @returns {Quantity["of"] | undefined}
 */
function fieldCalled(name) {
  const parameter = parameters.find((it) => name.startsWith(`${it.name.toLowerCase()}.`));
  if (!parameter) return undefined;
  const path = name.slice(parameter.name.length + 1).split(".");
  /** @type {Quantity["of"]} */
  const of = (trial) => {
    if (!trial.encoded?.includes(parameter.index)) return null;
    let value = JSON.parse(String(trial.parameters[parameter.index]));
    for (const step of path) value = Object.entries(value ?? {}).find(([key]) => key.toLowerCase() === step)?.[1];
    return value === undefined ? null : asCell(value);
  };
  return trials.some((trial) => of(trial) !== null) ? of : undefined;
}

/**
 * A number is also equal to what the page shows for it, and a map to any of its values.
 * @type {(value: Cell, wanted: string) => boolean}
 */
function isEqual(value, wanted) {
  if (valuesInMap(value)?.some((it) => isEqual(it, wanted))) return true;
  if (!isNumber(value)) return value?.toLowerCase() === wanted;
  return [value, Number(show(value)), Number(show(value, 6))].some((it) => it === numberIn(wanted));
}

/** @type {Partial<Record<string, (value: number, limit: number) => boolean>>} */
const ORDERS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };

/** @type {WeakMap<Trial, string>} */
const trialWords = new WeakMap();

/** @param {Trial} trial */
const valuesOf = (trial) => [trial.score, ...trial.others, ...trial.parameters, ...trial.latest];

/** @param {Trial} trial */
function wordsOf(trial) {
  const values = () => valuesOf(trial).flatMap((it) => (isNumber(it) ? [show(it), show(it, 6)] : (it ?? [])));
  const words = trialWords.get(trial) ?? [trial.name, trial.phase, trial.message, ...values()].join("\n").toLowerCase();
  trialWords.set(trial, words);
  return words;
}

/**
 * A decimal such as 0.784 finds 0.7838 as well as 0.7843.
 * @param {string} text
 * @returns {Term}
 */
function wordTerm(text) {
  const decimals = /^-?\d*\.(\d{1,20})$/.exec(text)?.[1].length;
  const roundsToIt = (/** @type {Cell} */ value) => isNumber(value) && Number(value.toFixed(decimals)) === Number(text);
  const test = (/** @type {Trial} */ trial) =>
    wordsOf(trial).includes(text) || (decimals !== undefined && valuesOf(trial).some(roundsToIt));
  return { text, test, whyNone: () => `No name, phase, message or value has “${text}”.` };
}

/** @param {Quantity["of"]} of */
function describeValues(of) {
  const values = [...new Set(trials.map(of))].filter((value) => value !== null).sort(compareValues);
  if (!values.length) return "No trial has a value for it.";
  if (values.every(isNumber) && values.length > 6)
    return `Its values go from ${extent(values)
      .map((it) => show(it))
      .join(" to ")}.`;
  const first = values.slice(0, 6).map((value) => shorten(show(value), 40));
  return `Its values are ${first.join(", ")}${values.length > 6 ? " and others" : ""}.`;
}

/**
 * @param {string} text
 * @returns {Term}
 */
function parseTerm(text) {
  const [name, operator, ...rest] = text.split(OPERATOR);
  if (!name || !operator) return wordTerm(text);
  const [wanted, all] = [rest.join(""), quantities()];
  const of = all.find(({ names }) => names.some((it) => it.toLowerCase() === name))?.of ?? fieldCalled(name);
  if (!of) {
    const known = shorten([...new Set(all.flatMap(({ names }) => names[0]))].join(", "), 200);
    return { ...wordTerm(text), whyNone: () => `Nothing is called “${name}”. There are ${known}.` };
  }
  // It is still being typed.
  if (!wanted) return { text, test: () => true, whyNone: () => "" };
  const [order, limit] = [ORDERS[operator], numberIn(wanted)];
  if (order && limit === null)
    return { text, test: () => false, whyNone: () => `“${text}” needs a number after ${operator}.` };
  const test = (/** @type {Trial} */ trial) => {
    const value = of(trial);
    return order ? isNumber(value) && order(value, Number(limit)) : isEqual(value, wanted) !== (operator === "!=");
  };
  return { text, test, whyNone: () => `No trial has ${text}. ${describeValues(of)}` };
}

/** @param {string} query */
function parseQuery(query) {
  const tight = query.toLowerCase().replace(/\s*(<=|>=|!=|==|=|<|>)\s*/g, "$1");
  const words = tight.match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
  return words.map((word) => parseTerm(word.replaceAll('"', "")));
}
