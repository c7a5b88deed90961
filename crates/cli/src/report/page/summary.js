
// The page's head, its controls, and the panel about the selected trial.

function drawHeader() {
  document.title = `${page.name} · Cultivar`;
  // A store's phase follows from all its trials.
  fill($("#name"), page.name, " ", !(feed?.isPartial && feed.isStore) && phaseBadge(page.phase));
  const aims = objective && [objective, ...others].map(({ mode, metric }) => `${mode.toLowerCase()} ${metric}`);
  const aim = aims?.join(", ") ?? "no objective";
  const limits = objective?.constraints && `subject to ${objective.constraints.join(" and ")}`;
  const about = [page.method, aim, limits, page.namespace && `namespace ${page.namespace}`, !feed && page.madeAt];
  fill($("#about"), about.filter(Boolean).join(" · "));

  const sum = (of) => trials.reduce((total, trial) => total + of(trial), 0);
  const phases = ["Succeeded", "Stopped", "Failed", "Running", "Paused", "Pending"];
  const counts = phases.map((phase) => [phase, sum((trial) => trial.phase === phase)]);
  counts.push(["Clones", sum((trial) => trial.clones)], ["Iterations", sum((trial) => trial.iteration)]);
  const [spent, saved] = [cost(), bestWithCheckpoint()];
  const totals = [
    scored > 0 && [`Best ${objective.metric}`, show(trials[0].score, 6)],
    saved && ["With a checkpoint", show(saved.score, 6)],
    ...counts.map(([name, count]) => count > 0 && [name, count.toLocaleString("en")]),
    spent && [spent.name, show(sum((trial) => spent.of(trial) ?? 0), 3)],
    page.seconds !== null && ["Elapsed", showDuration(page.seconds)],
  ];
  const total = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
  fill($("#totals"), ...totals.filter(Boolean).map(total));
  const warnings = [!["Succeeded", "Running"].includes(page.phase) && page.message, ...page.warnings].filter(Boolean);
  fill($("#message"), page.phase === "Running" && page.message);
  fill($("#warnings"), ...warnings.map((text) => element("p", { className: "warning" }, text)));
}

function drawControls() {
  $("#metric").onchange = ({ target }) => update({ metricName: target.value, log: "", zoom: [] });
  watch(["metricName"], () => {
    offer($("#metric"), page.metrics.map((name) => [name, name]), page.metrics[state.metric]);
    $("#metric").parentElement.hidden = !page.metrics.length;
    $("#legend i").style.background = `linear-gradient(to right, ${theme.ramp})`;
    $("#legend").hidden = scored < 2;
  });
}

function drawSelected() {
  const trial = state.selected;
  if (!trial) return;
  const part = (title, content) => (content ? [element("h3", {}, title), content] : []);
  const listOf = (pairs) => {
    const present = pairs.filter(([, value]) => value !== null);
    return present.length > 0 && pairList(present.map(([name, value]) => [name, show(value, 6)]));
  };
  const { later } = trial;
  const laterPairs = () =>
    parameters.map(({ name, index }) => [name, later.parameters[index]]).concat([["revision", later.revision]]);
  const score = trial.rank && [
    element("p", { className: "score" }, show(trial.score, 6)),
    element("p", { className: "quiet" }, `${objective.metric} at iteration ${trial.scoreIteration}`),
  ];
  const [peak, { name }] = [whyBelowPeak(trial), trial];
  const compare = button("Compare", () => toggleCompared(name), { ariaPressed: String(isCompared(trial)) }, name);
  fill(
    $("#selected"),
    ...part(standingOf(trial), element("h2", {}, trial.name, phaseBadge(trial.phase))),
    button("×", lowerSheet, { className: "close", ariaLabel: "Close" }),
    ...(score ?? []),
    ...[peak, whyNotNamedBest(trial)].filter(Boolean).map((text) => note(text)),
    element("div", { className: "actions" }, compare, ...inspectorButtons()),
    ...part(trial.pareto ? "On the front, with" : "With", listOf(others.map((it, at) => [it.metric, trial.others[at]]))),
    trial.attempts > 1 && note(`It was started ${trial.attempts} times. Its curve runs on through them.`),
    ...part("Message", trial.message && element("p", {}, trial.message)),
    ...part("Parameters", listOf(parameters.map(({ name, index }) => [name, trial.parameters[index]]))),
    ...part("Revision", trial.revision && element("code", {}, trial.revision)),
    ...part("Checkpoint", trial.checkpoint && element("code", {}, trial.checkpoint)),
    ...part("No checkpoint", trial.noCheckpoint && note(trial.noCheckpoint)),
    ...part("How this model was trained", scheduleOf(trial)),
    ...part("Last report", listOf(page.metrics.map((name, index) => [name, (later?.metrics ?? trial.latest)[index]]))),
    ...part("The last report was trained with", later && listOf(laterPairs())),
  );
}
