
// One kind of axis for numbers, logarithms and categories, with a place of its own for "no value".

/** More listed numbers than this are drawn as a range. */
const MOST_LISTED = 12;
const ABSENT = -0.14;

function extent(numbers) {
  return numbers.reduce(([low, high], it) => [Math.min(low, it), Math.max(high, it)], [Infinity, -Infinity]);
}

/** A loss that diverges in a few trials would flatten all the others. */
function wantsLog(numbers) {
  const [low, high] = extent(numbers);
  return low > 0 && high / low >= 1000;
}

function linearTicks(low, high, whole) {
  const rough = high / 7 - low / 7;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(whole ? 1 : 0, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: 8 }, (_, index) => Number(((first + index) * step).toPrecision(12)));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

function logTicks(low, high, whole) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil((last - first) / 6)) {
    ticks.push(...(high / low > 150 ? [1] : [1, 2, 5]).map((factor) => Number(`${factor}e${power}`)));
  }
  const inside = ticks.filter((tick) => tick >= low && tick <= high);
  return inside.length >= 3 ? inside : linearTicks(low, high, whole);
}

function numberScale(numbers, log) {
  const [low, high] = extent(numbers);
  if (low === high) return categoryScale([low]);
  const isLog = log && low > 0;
  const warp = isLog ? Math.log : (value) => value / 2;
  const ticks = (isLog ? logTicks : linearTicks)(low, high, numbers.every(Number.isInteger));
  const place = (value) => (warp(value) - warp(low)) / (warp(high) - warp(low));
  const unwarp = isLog ? Math.exp : (value) => value * 2;
  const valueAt = (at) => unwarp(warp(low) + at * (warp(high) - warp(low)));
  return { ticks: ticks.length >= 2 ? ticks : [low, high], place, valueAt };
}

function categoryScale(categories) {
  const stride = Math.ceil(categories.length / MOST_LISTED);
  const places = new Map(categories.map((value, index) => [value, (index + 0.5) / categories.length]));
  const ticks = categories.filter((_, index) => index % stride === 0);
  return { ticks, place: (value) => places.get(value), room: 0.5 / categories.length, categories };
}

/** Gives `place`, which maps a value or null to about 0..1, and an ECharts `axis` that is labelled to match. */
function makeScale(values, { log, listed = [] }, absentLabel) {
  const present = [...new Set(values)].filter((value) => value !== null).sort(compareValues);
  const isRange = present.length > 0 && present.every(isNumber) && (!listed.length || listed.length > MOST_LISTED);
  const scale = isRange ? numberScale(present, log) : categoryScale([...new Set([...listed, ...present])]);
  const texts = isRange ? scale.ticks.map((tick) => show(tick, 6)) : labelsFor(scale.ticks);
  const labels = new Map(scale.ticks.map((tick, at) => [scale.place(tick), texts[at]]));
  const hasAbsent = values.includes(null);
  if (hasAbsent) labels.set(ABSENT, absentLabel);
  const customValues = [...labels.keys()];
  return {
    place: (value) => (value === null ? ABSENT : scale.place(value)),
    /** How far marks with this value may be spread out, so that they don't hide each other. */
    room: (value) => (value === null ? 0.07 : (scale.room ?? 0)),
    /** What lies in these stretches of the axis, as spans of numbers and as single values. */
    within(intervals) {
      const isInside = (at) => intervals.some(([low, high]) => low <= at && at <= high);
      const values = (scale.categories ?? []).filter((value) => isInside(scale.place(value)));
      const numeric = scale.valueAt ? intervals.filter(([, high]) => high >= -0.05) : [];
      const spans = numeric.map((ends) => ends.map((at) => Number(scale.valueAt(Math.max(at, -0.05)).toPrecision(7))));
      return { spans, values: hasAbsent && isInside(ABSENT) ? [...values, null] : values };
    },
    /** The reverse, on an axis that may have changed since. */
    intervalsOf({ spans, values }) {
      const around = (at, room) => (isNumber(at) ? [[at - room, at + room]] : []);
      const single = (value) =>
        value === null ? around(hasAbsent && ABSENT, 0.04) : around(scale.place(value), (scale.room ?? 0.02) * 0.6);
      const onAxis = (value) => Math.min(1.05, Math.max(-0.05, scale.place(value) || 0));
      const inSpans = (value) => spans.some(([low, high]) => low <= value && value <= high);
      const stretches = scale.valueAt ? spans.map((ends) => ends.map(onAxis)) : [];
      return [...stretches, ...[...values, ...(scale.categories ?? []).filter(inSpans)].flatMap(single)];
    },
    axis: {
      type: "value",
      min: (hasAbsent ? ABSENT : 0) - 0.05,
      max: 1.05,
      axisLine: { show: true, onZero: false, lineStyle: { color: theme.axis } },
      axisTick: { show: true, customValues },
      axisLabel: { customValues, formatter: (place) => labels.get(place) ?? "", hideOverlap: true, ...labelStyle() },
      splitLine: { show: false },
    },
  };
}

const parameterScale = (parameter) =>
  makeScale(trials.map((trial) => trial.parameters[parameter.index]), parameter, "inactive");

const outcomeScale = (some) => scaleOf(some.map(outcome().of));
