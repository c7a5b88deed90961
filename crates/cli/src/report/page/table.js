
// Every trial in a table that sorts by any column.

function tableColumns() {
  const some = (test) => trials.some(test);
  const swatch = (trial) => element("span", { className: "swatch", style: `background: ${trial.colour}` });
  const metric = (name, index) => ({ name: `last ${name}`, of: (trial) => trial.latest[index] });
  return [
    objective && { name: "Rank", of: (trial) => trial.rank },
    { name: "Trial", of: (trial) => trial.name, content: (trial) => [swatch(trial), trial.name] },
    { name: "Phase", of: (trial) => trial.phase, content: (trial) => [phaseBadge(trial.phase)] },
    objective && { name: "Score", of: (trial) => trial.score, content: (trial) => [show(trial.score, 6)] },
    ...others.map(({ metric }, index) => ({ name: metric, of: (trial) => trial.others[index] })),
    others.length > 0 && { name: "Front", of: (trial) => (trial.pareto ? "yes" : null) },
    objective?.constraints && { name: "Feasible", of: (trial) => ({ true: "yes", false: "no" })[trial.feasible] ?? null },
    some((trial) => trial.revision) && { name: "Revision", of: (trial) => trial.revision ?? null },
    { name: "Iterations", of: (trial) => trial.iteration },
    ...varying.map(({ name, index }) => ({ name, of: (trial) => trial.parameters[index] })),
    ...page.metrics.map(metric),
    some((trial) => trial.clones) && { name: "Clones", of: (trial) => trial.clones },
    some((trial) => trial.attempts > 1) && { name: "Attempts", of: (trial) => trial.attempts },
    { name: "Elapsed", of: (trial) => trial.seconds, content: (trial) => [showDuration(trial.seconds)] },
    some((trial) => trial.message) && { name: "Message", of: (trial) => trial.message || null },
  ].filter(Boolean);
}

function tableRow(trial, columns) {
  const cells = columns.map(({ of, content, className }) =>
    element("td", { className, title: of(trial) ?? "" }, ...(content?.(trial) ?? [show(of(trial))])),
  );
  const select = () => update({ selected: trial });
  const behaviour = {
    tabIndex: 0,
    onclick: select,
    onkeydown: ({ key }) => key === "Enter" && select(),
    onmouseenter: () => update({ hovered: trial }),
    onmouseleave: () => update({ hovered: null }),
  };
  return element("tr", behaviour, ...cells);
}

/** In either direction, numbers come first, then text such as NaN, and empty cells last. */
function sortedBy({ of }, direction) {
  const kind = (value) => (value === null ? 2 : isNumber(value) ? 0 : 1);
  return [...trials].sort((a, b) => kind(of(a)) - kind(of(b)) || direction * compareValues(of(a), of(b)));
}

function drawTable() {
  const columns = tableColumns();
  for (const column of columns) column.className = trials.some((trial) => isNumber(column.of(trial))) ? "number" : "";
  const rows = new Map(trials.map((trial) => [trial, tableRow(trial, columns)]));
  const headings = columns.map(({ name, className }, index) =>
    element("th", { className, title: name, onclick: () => sort(index) }, element("button", {}, name)),
  );
  function sort(index) {
    const isRising = headings[index].getAttribute("aria-sort") !== "ascending";
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[index].setAttribute("aria-sort", isRising ? "ascending" : "descending");
    const sorted = document.createDocumentFragment();
    for (const trial of sortedBy(columns[index], isRising ? 1 : -1)) sorted.append(rows.get(trial));
    $("#trials tbody").append(sorted);
  }
  $("#trials thead").append(element("tr", {}, ...headings));
  sort(0);

  watch(["search", "brushed"], () => rows.forEach((row, trial) => (row.hidden = !isShown(trial))));
  for (const part of ["selected", "hovered"]) {
    watch([part], () => {
      $(`#trials tr.${part}`)?.classList.remove(part);
      rows.get(state[part])?.classList.add(part);
    });
  }
}
