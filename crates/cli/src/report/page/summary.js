
// The page's head, its controls, and the panel about the selected trial.

function drawHeader() {
  document.title = `${page.name} · Cultivar`;
  $("#name").append(page.name, " ", phaseBadge(page.phase));
  const aims = objective && [objective, ...others].map(({ mode, metric }) => `${mode.toLowerCase()} ${metric}`);
  const aim = aims?.join(", ") ?? "no objective";
  const limits = objective?.constraints && `subject to ${objective.constraints.join(" and ")}`;
  const about = [page.method, aim, limits, page.namespace && `namespace ${page.namespace}`, page.madeAt];
  $("#about").append(about.filter(Boolean).join(" · "));

  const sum = (of) => trials.reduce((total, trial) => total + of(trial), 0);
  const phases = ["Succeeded", "Stopped", "Failed", "Running", "Paused", "Pending"];
  const counts = phases.map((phase) => [phase, sum((trial) => trial.phase === phase)]);
  counts.push(["Clones", sum((trial) => trial.clones)], ["Iterations", sum((trial) => trial.iteration)]);
  const totals = [
    scored > 0 && [`Best ${objective.metric}`, show(trials[0].score, 6)],
    ...counts.map(([name, count]) => count > 0 && [name, count.toLocaleString("en")]),
    page.seconds !== null && ["Elapsed", showDuration(page.seconds)],
  ];
  for (const [name, text] of totals.filter(Boolean)) {
    $("#totals").append(element("div", {}, element("dt", {}, name), element("dd", {}, text)));
  }
  const warnings = [page.phase !== "Succeeded" && page.message, ...page.warnings].filter(Boolean);
  $("#warnings").append(...warnings.map((text) => element("p", { className: "warning" }, text)));
}

function drawControls() {
  $("#metric").append(...page.metrics.map((name) => element("option", {}, name)));
  $("#metric").parentElement.hidden = !page.metrics.length;
  $("#metric").onchange = ({ target }) => update({ metric: target.selectedIndex, brushed: null });
  $("#search").oninput = ({ target }) => update({ search: target.value.toLowerCase() });
  $("#reset").onclick = () => {
    $("#search").value = "";
    update({ search: "", brushed: null });
  };
  $("#legend i").style.background = `linear-gradient(to right, ${RAMP})`;
  $("#legend").hidden = scored < 2;
  watch(["search", "brushed"], () => {
    const isFiltered = state.search !== "" || state.brushed !== null;
    const all = `${trials.length} ${trials.length === 1 ? "trial" : "trials"}`;
    $("#count").textContent = isFiltered ? `${trials.filter(isShown).length} of ${all}` : all;
    $("#reset").hidden = !isFiltered;
  });
}

function drawSelected() {
  const trial = state.selected;
  const part = (title, content) => (content ? [element("h3", {}, title), content] : []);
  const listOf = (pairs) => {
    const present = pairs.filter(([, value]) => value !== null);
    return present.length > 0 && pairList(present.map(([name, value]) => [name, show(value, 6)]));
  };
  const { later } = trial;
  const laterPairs = () =>
    parameters.map(({ name, index }) => [name, later.parameters[index]]).concat([["revision", later.revision]]);
  const standing = trial.rank === 1 ? "Best trial" : trial.rank ? `Rank ${trial.rank} of ${scored}` : "Trial";
  const score = trial.rank && [
    element("p", { className: "score" }, show(trial.score, 6)),
    element("p", { className: "quiet" }, `${objective.metric} at iteration ${trial.scoreIteration}`),
  ];
  $("#selected").replaceChildren(
    ...part(standing, element("h2", {}, trial.name, phaseBadge(trial.phase))),
    ...(score ?? []),
    ...part(trial.pareto ? "On the front, with" : "With", listOf(others.map((it, at) => [it.metric, trial.others[at]]))),
    ...part("Message", trial.message && element("p", {}, trial.message)),
    ...part("Parameters", listOf(parameters.map(({ name, index }) => [name, trial.parameters[index]]))),
    ...part("Revision", trial.revision && element("code", {}, trial.revision)),
    ...part("Checkpoint", trial.checkpoint && element("code", {}, trial.checkpoint)),
    ...part("How this model was trained", scheduleOf(trial)),
    ...part("Last report", listOf(page.metrics.map((name, index) => [name, (later?.metrics ?? trial.latest)[index]]))),
    ...part("The last report was trained with", later && listOf(laterPairs())),
  );
}
