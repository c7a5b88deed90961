// Several trials side by side, with their differences marked.

/** @param {Trial} trial */
const isCompared = (trial) => state.compared.includes(trial.name);

/** @param {Trial} trial */
function comparedColour(trial) {
  const at = state.compared.indexOf(trial.name);
  return at < 0 ? undefined : theme.compared[at % theme.compared.length];
}

/** @param {string} name */
function toggleCompared(name) {
  const rest = state.compared.filter((it) => it !== name);
  update({ compared: rest.length < state.compared.length ? rest : [...rest, name] });
}

/**
 * With as many digits as it takes for values that differ to look different.
 * @param {Cell[]} values
 */
function showApart(values) {
  const texts = (/** @type {number} */ digits) => values.map((value) => show(value, digits));
  return texts([6, 9, 12].find((digits) => new Set(texts(digits)).size === new Set(values).size) ?? 17);
}

/** @type {(quantity: Pick<Quantity, "name" | "of">, some: Trial[]) => HTMLElement | false} */
function comparedRow({ name, of }, some) {
  const values = some.map(of);
  const differs = values.some((value) => value !== values[0]);
  if (values.every((value) => value === null) || (state.differences && !differs)) return false;
  const cells = showApart(values).map((text, at) =>
    element("td", { title: text }, values[at] === values[0] ? text : element("mark", {}, text)),
  );
  const heading = element("th", { scope: "row", title: name }, name);
  return element("tr", { className: differs ? "differs" : "same" }, heading, ...cells);
}

/** @param {Trial} trial */
function comparedHeading(trial) {
  const { name } = trial;
  return element(
    "th",
    { scope: "col" },
    element("span", { className: "swatch", style: `background: ${colourOf(trial)}` }),
    button(name, () => pick(name), { className: "link" }),
    button("×", () => toggleCompared(name), { className: "link remove", ariaLabel: `Remove ${name}` }, `×${name}`),
  );
}

function drawComparison() {
  const only = /** @type {HTMLInputElement} */ ($("#differences"));
  only.onchange = () => update({ differences: only.checked ? "only" : "" });
  $("#compare h2 button").onclick = () => update({ compared: [], differences: "" });
  $("#to-compare").onclick = () => $("#compare").scrollIntoView({ block: "center" });

  watch(["compared", "differences", "trial"], () => {
    const some = state.compared.flatMap((name) => byName.get(name) ?? []);
    showIf("#to-compare", some.length);
    if (!showIf("#compare", some.length)) return;
    fill($("#to-compare"), `Comparing ${some.length}`);
    fill($("#compare small"), some.length > 1 ? `What differs from ${some[0].name} is marked.` : "Tick another trial.");
    only.checked = state.differences !== "";
    /** @type {[string, Pick<Quantity, "name" | "of">[]][]} */
    const groups = [
      ["Results", [{ name: "rank", of: (trial) => trial.rank }, ...results()]],
      ["Parameters", parameters.map(parameterQuantity)],
      [
        "Run",
        [
          { name: "phase", of: (trial) => trial.phase },
          { name: "attempts", of: (trial) => trial.attempts },
          { name: "revision", of: (trial) => codeOf(trial)?.name ?? null },
          { name: "last failure", of: (trial) => trial.failure?.text ?? null },
        ],
      ],
    ];
    const rows = groups.flatMap(([title, members]) => {
      const own = members.map((member) => comparedRow(member, some)).filter(Boolean);
      const heading = element("tr", { className: "group" }, element("th", { scope: "rowgroup" }, title));
      return own.length ? [heading, ...own] : [];
    });
    fill($("#compare thead"), element("tr", {}, element("td", {}), ...some.map(comparedHeading)));
    fill($("#compare tbody"), ...rows);
  });
}
