"use strict";
// Draws each .plot from its data-figure. Drawing takes time, so the plots go one by one, those in sight first.

const drawnFrom = new WeakMap(); // by plot, the figure that it shows
const options = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]], // those that work without a network
};
let isDrawing = false;

function withThemeColours(key, value) {
  const variable = /color$/.test(key) && /^var\((.*)\)$/.exec(value);
  return variable ? getComputedStyle(document.body).getPropertyValue(variable[1]).trim() : value;
}

function isInSight(plot) {
  const box = plot.getBoundingClientRect();
  return box.bottom > -200 && box.top < innerHeight + 200;
}

function letItScale(plot) {
  for (const svg of plot.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

// With `onlyInSight`, the others wait for a later call. `onFirstDraw` gets each new plot.
async function drawPlots({ onlyInSight = false, onFirstDraw = () => {} } = {}) {
  if (isDrawing || !window.Plotly) return;
  isDrawing = true;
  try {
    for (;;) {
      const stale = [...document.querySelectorAll(".plot")].filter((plot) => drawnFrom.get(plot) !== plot.dataset.figure);
      const due = onlyInSight ? stale.filter(isInSight) : stale;
      if (!due.length) return;
      for (const plot of due.sort((a, b) => isInSight(b) - isInSight(a))) {
        if (!plot.isConnected) continue;
        const isNew = !plot.data;
        drawnFrom.set(plot, plot.dataset.figure);
        const { data, layout } = JSON.parse(plot.dataset.figure, withThemeColours);
        await Plotly.react(plot, data, layout, options);
        if (isNew) {
          letItScale(plot);
          plot.on("plotly_afterplot", () => letItScale(plot));
          onFirstDraw(plot);
        }
        await new Promise((resume) => setTimeout(resume)); // lets the browser paint, and answer the user
      }
    }
  } finally {
    isDrawing = false;
  }
}

function onThemeChange(redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    for (const plot of document.querySelectorAll(".plot")) drawnFrom.delete(plot);
    redraw();
  });
}
