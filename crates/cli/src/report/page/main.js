
// Draws the sections that this Experiment has something for.

function present(data) {
  load(data);
  loadBranches();
  showIf("nav", trials.length);
  showIf("#columns", trials.length);
  showIf("#no-trials", !trials.length);
  tellAll();
  performance.mark("drawn");
}

followAddress();
drawThemeSwitch();
drawSheet();
// The others use the trials that pass the filters, so this is told first.
drawFilters();
watch([], drawHeader);
drawControls();
watch(["trial", "compared"], drawSelected);
drawComparison();
drawCurves();
drawProgress();
drawImportance();
drawFailures();
drawFamily();
drawFront();
drawParallel();
drawScatters();
drawVersus();
drawTable();
drawLaunch();

const embedded = JSON.parse($("#data").textContent);
if (embedded) present(embedded);
else goLive();
