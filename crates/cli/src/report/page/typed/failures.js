// The failures, grouped by cause, the most common first.

const MOST_CAUSES = 12;

/** @type {(group: string, some: Trial[]) => HTMLElement} */
function causeItem(group, some) {
  const isChosen = state.cause === group;
  const choose = () => update({ cause: state.cause === group ? "" : group, rows: "" });
  const recovered = some.filter((trial) => trial.phase !== "Failed").length;
  const [first] = some;
  const detail = [
    some.length > 1 ? `As in ${first.name}` : first.name,
    recovered > 0 && `${showCount(recovered)} of them tried again, and not given up`,
  ];
  const properties = { ariaPressed: String(isChosen), title: "Show only these" };
  return element(
    "li",
    {},
    button(counted(some.length, "trial"), choose, properties, group),
    element("div", {}, element("code", {}, first.failure?.text), note(detail.filter(Boolean).join(" · "))),
  );
}

function drawFailures() {
  watch(["cause"], () => {
    const failed = trials.filter((trial) => trial.failure);
    if (!showIf("#failures", failed.length)) return;
    const groups = [...Map.groupBy(failed, (trial) => trial.failure?.group ?? "")];
    groups.sort(([, a], [, b]) => b.length - a.length);
    const more = groups.length > MOST_CAUSES ? ` These are ${MOST_CAUSES} of ${groups.length} causes.` : "";
    fill($("#failures small"), `Each trial's last, by cause.${more}`);
    fill($("#failures ol"), ...groups.slice(0, MOST_CAUSES).map(([group, some]) => causeItem(group, some)));
  });
}
