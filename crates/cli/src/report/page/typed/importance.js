// Which parameters mattered, and which ranges end too soon. The plugin works both out, from all the trials.

function drawImportance() {
  watch([], () => {
    if (!showIf("#importance", objective && varying.length > 0)) return;
    const { insight } = page;
    const bars = (insight?.importances ?? []).map(({ parameter, share }) =>
      element(
        "li",
        {},
        element("span", { title: parameter }, parameter),
        element("i", {}, element("i", { style: `width: ${100 * share}%` })),
        element("b", {}, `${Math.round(100 * share)}%`),
      ),
    );
    const basis =
      insight && bars.length > 0 && `Shares of the score's variance, over ${counted(insight.trials, "trial")}.`;
    fill($("#importance small"), basis);
    fill($("#importance ol"), ...bars);
    const hints = (insight?.edges ?? []).map(({ hint }) => element("div", { className: "hint" }, sentence(hint)));
    const caveat = insight?.caveat && `${bars.length ? "Take care" : "This can't be told"}: ${insight.caveat}`;
    fill($("#importance .notes"), ...hints, !insight && note("Working it out…"), caveat && note(sentence(caveat)));
  });
}
