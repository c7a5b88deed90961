// The dashboard's first page: every Experiment, with a link to its own.

/** @param {Summary} summary */
function overviewCard({ name, phase, message, metric, best }) {
  const card = element(
    "a",
    { href: `?experiment=${encodeURIComponent(name)}${state.theme && `#theme=${encodeURIComponent(state.theme)}`}` },
    element("h2", {}, name, phase && phaseBadge(phase)),
    isNumber(best) && element("p", { className: "score" }, show(best, 6), " ", element("small", {}, metric)),
    message && note(message),
  );
  return keyed(name, card);
}

function drawOverview() {
  document.title = "Experiments · Cultivar";
  $("#name").textContent = "Experiments";
  $("#overview").hidden = false;
  /** @type {Summary[]} */
  let summaries = [];
  /** @param {string[]} names */
  const draw = (names) => {
    const cards = names.map((name) => overviewCard(summaries.find((it) => it.name === name) ?? { name }));
    fill(
      $("#overview"),
      ...cards,
      !names.length && element("p", { className: "empty" }, "There are no Experiments yet."),
    );
  };
  repeat(async () => {
    try {
      // The names come at once, while a store's summaries take reading all of its trials.
      const { place, names } = await (await ask("names")).json();
      fill($("#about"), `In ${place}`);
      draw(names);
      summaries = await (await ask("experiments")).json();
      draw(names);
      showConnection("Live");
    } catch (error) {
      showConnection("", wordsFor(error));
    }
  }, 3 * POLL_MS);
}
