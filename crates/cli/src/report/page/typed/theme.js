// The charts' colours, which a canvas can't take from the style sheet, and the choice between light and dark.

/** A ramp goes from the worst trial to the best. Lightness carries the order, so it survives colour blindness. */
const THEMES = {
  light: {
    card: "#ffffff",
    ink: "#1c2530",
    quiet: "#5a6573",
    axis: "#8a939e",
    grid: "#eef0f3",
    accent: "#e8590c",
    hovered: "#d6336c",
    unscored: "#8a939e",
    ramp: ["#7f9c2f", "#2f9673", "#23809b", "#2f559c", "#2b1f63"],
    compared: ["#1c63d5", "#9c36b5", "#087f5b", "#a87800", "#c2255c", "#1c2530"],
  },
  dark: {
    card: "#181d25",
    ink: "#e6eaf0",
    quiet: "#9da8b6",
    axis: "#687384",
    grid: "#242b36",
    accent: "#ff8a3d",
    hovered: "#ff6b9d",
    unscored: "#77828f",
    ramp: ["#6f68c0", "#4d86c9", "#35a9b8", "#6fd0a0", "#d9ec8f"],
    compared: ["#6cb0ff", "#df8df5", "#4fe0b0", "#ffd75e", "#ff8fb3", "#e6eaf0"],
  },
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let theme = THEMES.light;

function applyTheme() {
  const isDark = state.theme ? state.theme === "dark" : prefersDark.matches;
  theme = isDark ? THEMES.dark : THEMES.light;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  $("#theme").textContent = isDark ? "Light theme" : "Dark theme";
}

function drawThemeSwitch() {
  prefersDark.onchange = () => tellAll();
  $("#theme").onclick = () => {
    const wantsDark = theme === THEMES.light;
    const name = wantsDark ? "dark" : "light";
    update({ theme: wantsDark === prefersDark.matches ? "" : name });
  };
  applyTheme();
}
