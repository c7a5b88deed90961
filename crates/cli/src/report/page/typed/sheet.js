// On a narrow screen, the selected trial's panel rises from the bottom edge when a trial is picked.

/** How far down the window the last press was. */
let pressedAt = 0;
/** In pixels, between what was tapped and an edge. */
const CLEARANCE = 40;

/** @param {string} name */
function pick(name) {
  update({ trial: name });
  const panel = $("#selected");
  if (panel.classList.contains("raised")) return;
  // Its place in the page keeps its height, so that what was tapped stays under the finger.
  $("#side").style.setProperty("--held", `${panel.offsetHeight}px`);
  panel.classList.add("raised");
  if (getComputedStyle(panel).position === "fixed") keepInSight(panel.getBoundingClientRect().top);
}

/**
 * Scrolls what was tapped above the panel's edge, and the panel's empty place out of view if that allows.
 * @param {number} edge
 */
function keepInSight(edge) {
  const [tooltip, before] = [$("#tooltip"), scrollY];
  const emptyUpTo = Math.min($("#side").getBoundingClientRect().bottom, pressedAt - CLEARANCE);
  scrollBy(0, Math.max(0, emptyUpTo, pressedAt + CLEARANCE - edge));
  const top = Math.min(tooltip.offsetTop - (scrollY - before), edge - tooltip.offsetHeight);
  tooltip.style.top = `${Math.max(0, top)}px`;
}

function lowerSheet() {
  $("#selected").classList.remove("raised");
  $("#side").style.removeProperty("--held");
  $("#tooltip").hidden = true;
}

function drawSheet() {
  addEventListener("pointerdown", ({ clientY }) => (pressedAt = clientY), true);
  addEventListener("keydown", ({ key }) => key === "Escape" && lowerSheet());
  // A finger never leaves a mark as a mouse does.
  addEventListener("touchmove", () => Object.assign($("#tooltip"), { hidden: true }), { passive: true });
}
