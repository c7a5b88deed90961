// What it takes to run the selected trial again.

/**
 * The code that reached the trial's score.
 * @param {Trial} trial
 */
const codeOf = (trial) => (trial.code === null ? undefined : page.codes[trial.code]);

/**
 * YAML for an Experiment's spec, with every digit.
 * @param {Trial} trial
 */
function pinnedParameters(trial) {
  const lines = parameters.flatMap(({ name, index }) => {
    const value = trial.parameters[index];
    const text = trial.encoded?.includes(index) ? value : JSON.stringify(value);
    return value === null ? [] : `- {name: ${JSON.stringify(name)}, value: ${text}}`;
  });
  return lines.length ? ["parameters:", ...lines].join("\n") : "";
}

function drawLaunch() {
  watch(["trial"], () => {
    const [{ launch }, trial] = [page, state.selected];
    const code = (trial && codeOf(trial)) ?? launch.revision;
    const facts = [
      ["Image", code?.image ?? launch.image],
      ["Digest", code?.digest],
      ["Setup", launch.setup],
      ["Command", launch.command],
      ["Shipped code", launch.code && `sha256:${launch.code}`],
      ["Code revision", code?.name],
      ["Experiment's seed", launch.seed],
      ["Parameters", trial && pinnedParameters(trial)],
    ].filter(([, text]) => text);
    if (!showIf("#launch", facts.length)) return;
    fill($("#launch small"), trial && `What ${trial.name} ran with.`);
    const items = facts.flatMap(([name, text]) => [
      element("dt", {}, name),
      element("dd", {}, element("code", {}, text)),
    ]);
    fill($("#launch dl"), ...items);
    const present = launch.revision?.name;
    const notes = [
      code?.name !== present &&
        present &&
        `The command, setup and shipped code are those of the present revision, ${present}.`,
      trial && scheduleOf(trial) && "Its model had other parameters before these: see how it was trained.",
      `${launch.command} ${launch.setup}`.includes("<withheld>") &&
        "What may be secret is withheld, and a store keeps no arguments. The Experiment's own file has them.",
    ];
    fill($("#launch .notes"), ...notes.map((text) => text && note(text)));
    // It ends the page. If it shrank, the table above would move under the pointer that has just picked a row.
    $("#launch").style.minHeight = `${$("#launch").offsetHeight}px`;
  });
}
