// Why a trial's score isn't the best value on its curve, or the best score isn't the Experiment's best.

/** The Experiment's best trial, where it is so only because the better scores have no checkpoint. */
function bestWithCheckpoint() {
  const named = byName.get(page.best ?? "");
  return named?.checkpoint && !trials[0].checkpoint ? named : null;
}

/** @param {Trial} trial */
function standingOf(trial) {
  const saved = bestWithCheckpoint();
  if (trial === saved) return "Best trial with a checkpoint";
  if (trial.rank === 1) return saved ? "Best score" : "Best trial";
  return trial.rank ? `Rank ${trial.rank} of ${scored}` : "Trial";
}

/** @param {Trial} trial */
function whyNotNamedBest(trial) {
  const saved = bestWithCheckpoint();
  if (!saved || trial.rank !== 1) return "";
  return `It has no checkpoint, so the Experiment's status and kubectl cultivar best name ${saved.name}.`;
}

/**
 * @param {Trial} trial
 * @returns {string}
 */
function whyBelowPeak(trial) {
  if (!objective) return "";
  const sign = objective.mode === "Minimize" ? -1 : 1;
  const merit = (/** @type {Point} */ [, value]) => (value === null ? -Infinity : sign * value);
  const peak = trial.curves[0].reduce((best, point) => (merit(point) > merit(best) ? point : best), [0, null]);
  const [iteration, value] = peak;
  if (value === null) return "";
  const reached = `The curve reaches ${show(value, 6)} at iteration ${iteration}`;
  const constrained = objective.constraints && `meets ${objective.constraints.join(" and ")}`;
  if (trial.score === null) {
    if (constrained) return `${reached}, but only a result that ${constrained} can be a score.`;
    return `${reached}, but the trial's status has no score.`;
  }
  // A curve has six digits, and a tie may have been rounded either way.
  if (iteration === trial.scoreIteration || sign * (value - trial.score) <= Math.abs(value) * 5e-6) return "";
  if (objective.score === "Last") return `${reached}, but objective.score is Last, so the latest result counts.`;
  const conditions = [trial.checkpoint && "has a kept checkpoint behind it", constrained].filter(Boolean);
  const whose = branchAt(trial, iteration)?.replaced ? ", in a model that a clone replaced" : "";
  if (conditions.length) return `${reached}${whose}, but only a result that ${conditions.join(" and ")} counts.`;
  if (trial.phase === "Running") return `${reached}, which the trial's status has not counted so far.`;
  return `${reached}${whose}. Where a trial has saved checkpoints, only the results that had one count.`;
}
