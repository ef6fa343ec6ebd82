"use strict";

for (const plot of document.querySelectorAll(".plot")) {
  const { data, layout } = JSON.parse(plot.dataset.figure);
  // Only buttons that work without a network.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  Plotly.newPlot(plot, data, layout, { responsive: true, displaylogo: false, modeBarButtons });
}

function compare(left, right) {
  const difference = Number(left) - Number(right);
  return Number.isNaN(difference) ? left.localeCompare(right, undefined, { numeric: true }) : difference;
}

function sortBy(heading) {
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = document.querySelector("tbody");
  const value = (row) => row.cells[heading.cellIndex].dataset.value;
  const rows = Array.from(body.rows);
  const filled = rows.filter((row) => value(row) !== "");
  filled.sort((a, b) => (ascending ? 1 : -1) * compare(value(a), value(b)));
  for (const row of [...filled, ...rows.filter((row) => value(row) === "")]) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
