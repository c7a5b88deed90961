// Which model each part of the selected trial's curve belongs to, where clones have moved models between trials.

/**
 * The stay that a trial's stored row is from. A clone that goes back in iterations takes the place of later rows.
 * @type {(trial: Trial, iteration: number) => Branch | undefined}
 */
const branchAt = (trial, iteration) => branchesOf(trial).findLast((branch) => branch.from < iteration);

/**
 * The model that made the selected score, through its donors, and apart from it the trial's other models.
 * @param {(trial: Trial) => Point[]} curveOf
 * @returns {{ trial: Trial, points: Point[], role: "other" | "ancestor" | "own", lead?: Point }[]}
 */
function modelCurves(curveOf) {
  const { selected } = state;
  const line = hasTree ? ancestry(selected) : [];
  if (!line.length) return [{ trial: selected, points: curveOf(selected), role: "own" }];
  /** @type {(branch: Branch, to: number) => Point[]} */
  const pointsOf = ({ trial, lane }, to) =>
    curveOf(trial).filter(([at]) => at <= to && branchAt(trial, at)?.lane === lane);

  const own = line.map((branch, at) => {
    const isLast = at === line.length - 1;
    const role = isLast ? /** @type {const} */ ("own") : /** @type {const} */ ("ancestor");
    return { trial: branch.trial, points: pointsOf(branch, isLast ? Infinity : branch.to), role };
  });
  const taken = new Set(own.flatMap(({ points }) => points));
  const rest = branchesOf(selected).map((branch) => ({
    trial: selected,
    points: pointsOf(branch, Infinity).filter((point) => !taken.has(point)),
    role: /** @type {const} */ ("other"),
  }));
  // Each stretch begins where its donor's ended, so that the line is unbroken.
  return [...rest, ...own.map((stretch, at) => ({ ...stretch, lead: own[at - 1]?.points.at(-1) }))];
}

/** @type {(mark: { trial: Trial, role?: string }, iteration: number) => string} */
function whoseModel({ trial, role }, iteration) {
  if (role === "ancestor") return `The model of ${state.selected.name}'s score came from here.`;
  const branch = branchAt(trial, iteration);
  if (branch?.replaced) return `A clone replaced this model after iteration ${branch.to}.`;
  return role === "other" ? "This model came after the one that made the score." : "";
}
