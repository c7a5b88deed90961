// On a narrow screen, the selected trial's panel rises from the bottom edge when a trial is picked.

/** @param {string} name */
function pick(name) {
  update({ trial: name });
  const panel = $("#selected");
  if (panel.classList.contains("raised")) return;
  // Its place in the page keeps its height, so that what was tapped stays under the finger.
  $("#side").style.setProperty("--held", `${panel.offsetHeight}px`);
  panel.classList.add("raised");
}

function lowerSheet() {
  $("#selected").classList.remove("raised");
  $("#side").style.removeProperty("--held");
  $("#tooltip").hidden = true;
}

function drawSheet() {
  addEventListener("keydown", ({ key }) => key === "Escape" && lowerSheet());
  // A finger never leaves a mark as a mouse does.
  addEventListener("touchmove", () => Object.assign($("#tooltip"), { hidden: true }), { passive: true });
}
