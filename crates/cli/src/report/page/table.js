
// Every trial in a table that sorts by any column.

/** Of more trials than the charts draw, the table has so many at a time. */
const PAGE_ROWS = 100;

function tableColumns() {
  const some = (test) => trials.some(test);
  const swatch = (trial) => element("span", { className: "swatch", style: `background: ${trial.colour}` });
  const tick = ({ name }) =>
    element("input", { type: "checkbox", tabIndex: -1, ariaLabel: `Compare ${name}`, onchange: () => toggleCompared(name) });
  const spent = cost();
  const metric = (name, index) => ({ name: `last ${name}`, of: (trial) => trial.latest[index] });
  return [
    objective && { name: "Rank", of: (trial) => trial.rank },
    { name: "Trial", of: (trial) => trial.name, content: (trial) => [tick(trial), swatch(trial), trial.name], isName: true },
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
    spent,
    some((trial) => trial.message) && { name: "Message", of: (trial) => trial.message || null },
  ].filter(Boolean);
}

function tableRow(trial, columns) {
  const cells = columns.map(({ of, content, className }) =>
    element("td", { className, title: of(trial) ?? "" }, ...(content?.(trial) ?? [show(of(trial))])),
  );
  const { name } = trial;
  const behaviour = {
    tabIndex: 0,
    onclick({ target }) {
      if (target.type !== "checkbox") pick(name);
    },
    onkeydown(event) {
      const row = event.currentTarget;
      const action = {
        Enter: () => pick(name),
        " ": () => toggleCompared(name),
        ArrowDown: () => row.nextElementSibling?.focus(),
        ArrowUp: () => row.previousElementSibling?.focus(),
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    },
    onmouseenter: () => update({ hovered: name }),
    onmouseleave: () => update({ hovered: null }),
  };
  return keyed(name, element("tr", behaviour, ...cells));
}

/** In either direction, numbers come first, then text such as NaN, and empty cells last. */
function sortedBy({ of }, direction) {
  const kind = (value) => (value === null ? 2 : isNumber(value) ? 0 : 1);
  return [...shownTrials].sort((a, b) => kind(of(a)) - kind(of(b)) || direction * compareValues(of(a), of(b)));
}

function drawTable() {
  let rows = new Map();
  watch(["sort", "rows", ...FILTERS], () => {
    const columns = tableColumns();
    columns.forEach((column, at) => {
      const isNumeric = trials.some((trial) => isNumber(column.of(trial)));
      column.className = column.isName ? "name" : isNumeric ? "number" : "";
      // A parameter may have the name of another column.
      column.id = column.name + "'".repeat(columns.slice(0, at).filter((it) => it.name === column.name).length);
    });
    const sorted = columns.find(({ id }) => id === state.sort.replace(/^(up|down):/, "")) ?? columns[0];
    const isRising = !state.sort.startsWith("down:");
    const headings = columns.map(({ name, className, id }) => {
      const ariaSort = id === sorted.id ? (isRising ? "ascending" : "descending") : null;
      const onclick = () => update({ sort: `${ariaSort === "ascending" ? "down" : "up"}:${id}`, rows: "" });
      return element("th", { className, title: name, ariaSort, onclick }, keyed(id, element("button", {}, name)));
    });
    fill($("#trials thead"), element("tr", {}, ...headings));

    const all = sortedBy(sorted, isRising ? 1 : -1);
    const size = trials.length > MOST_DRAWN ? PAGE_ROWS : MOST_DRAWN;
    const from = size * Math.max(0, Math.min(Math.floor(state.rows / size) || 0, Math.ceil(all.length / size) - 1));
    const some = all.slice(from, from + size);
    const fresh = some.map((trial) => tableRow(trial, columns));
    for (const row of fresh) markRow(row);
    fill($("#trials tbody"), ...fresh);
    rows = new Map([...$("#trials tbody").children].map((row) => [row.dataset.key, row]));
    const turn = (text, to) =>
      button(text, () => update({ rows: to ? String(to) : "" }), { disabled: to < 0 || to >= all.length, value: to });
    const place = element("span", {}, `${showCount(from + 1)}–${showCount(from + some.length)} of ${showCount(all.length)}`);
    fill($("#pager"), ...(all.length > size ? [turn("Previous", from - size), place, turn("Next", from + size)] : []));
  });
  watch(["trial", "hovered", "compared"], () => rows.forEach(markRow));
}

function markRow(row) {
  const { key } = row.dataset;
  const className = [key === state.selected.name && "selected", key === state.hovered && "hovered"].filter(Boolean).join(" ");
  if (row.getAttribute("class") !== className) row.className = className;
  row.querySelector("input").checked = state.compared.includes(key);
}
