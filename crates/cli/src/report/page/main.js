
// Draws the sections that this Experiment has something for.

drawHeader();
if (trials.length) {
  const has = {
    family: hasTree,
    front: trials.some((trial) => trial.pareto),
    parallel: plotted.length > 0 && plotted.length + page.metrics.length > 1,
    scatter: plotted.length > 0 && page.metrics.length > 0,
  };
  for (const [section, isThere] of Object.entries(has)) $(`#${section}`).hidden = !isThere;
  drawControls();
  watch(["selected"], drawSelected);
  drawCurves();
  if (has.family) drawFamily();
  if (has.front) drawFront();
  if (has.parallel) drawParallel();
  if (has.scatter) drawScatters();
  drawTable();
} else {
  $("nav").hidden = true;
  $("#columns").replaceWith(element("p", { className: "empty" }, "There are no trials yet."));
}
