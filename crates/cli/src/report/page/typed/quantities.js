// What a trial can be measured by: one list for the filters and the charts to choose from.

/**
 * GPU-hours, or pod-hours where no trial has had a GPU.
 * @returns {Quantity | null}
 */
function cost() {
  /** @type {(kind: keyof Usage, name: string) => Quantity | null} */
  const hours = (kind, name) => {
    const of = (/** @type {Trial} */ { usage }) => (usage ? usage[kind] / 3600 : null);
    return trials.some(of) ? { key: "cost", name, names: [name], aim: "low", of } : null;
  };
  return hours("gpuSeconds", "GPU-hours") ?? hours("podSeconds", "pod-hours");
}

/** @type {(mode: string) => Aim} */
const aimOf = (mode) => (mode === "Minimize" ? "low" : "high");

/**
 * @param {number} index
 * @returns {Quantity}
 */
function metricQuantity(index) {
  const [metric, isScore] = [page.metrics[index], objective && index === 0];
  const declared = isScore ? objective : others.find((other) => other.metric === metric);
  const names = isScore ? [metric, "score"] : [metric];
  return { key: `metric/${metric}`, ...outcome(index), names, aim: declared ? aimOf(declared.mode) : undefined };
}

/**
 * @param {Parameter} parameter
 * @returns {Quantity}
 */
const parameterQuantity = ({ name, index }) => ({
  key: `parameter/${name}`,
  name,
  names: [name],
  of: (trial) => trial.parameters[index],
});

/**
 * The numbers that came out of a trial.
 * @returns {Quantity[]}
 */
function results() {
  const spent = cost();
  return [
    ...page.metrics.slice(0, 1).map(() => metricQuantity(0)),
    ...others.map(({ metric, mode }, at) => ({
      key: `objective/${metric}`,
      name: metric,
      names: [metric],
      aim: aimOf(mode),
      of: (/** @type {Trial} */ trial) => trial.others[at],
    })),
    ...page.metrics.slice(1).map((_, at) => metricQuantity(at + 1)),
    ...(spent ? [spent] : []),
    { key: "iterations", name: "iterations", names: ["iterations", "iteration"], aim: "low", of: (it) => it.iteration },
    { key: "seconds", name: "seconds", names: ["seconds", "elapsed"], aim: "low", of: (it) => it.seconds },
  ];
}

/** @returns {Quantity[]} */
function quantities() {
  /** @type {(name: string, of: Quantity["of"]) => Quantity} */
  const plain = (name, of) => ({ key: name, name, names: [name], of });
  return [
    ...parameters.map(parameterQuantity),
    ...results(),
    plain("rank", (trial) => trial.rank),
    plain("trial", (trial) => trial.name),
    plain("phase", (trial) => trial.phase),
    plain("attempts", (trial) => trial.attempts),
    plain("clones", (trial) => trial.clones),
  ];
}
