
// Keeps the page current, and moves between screens. The server sends the whole screen after each change.

const RETRY_MILLISECONDS = 1000;
const main = document.querySelector("main");
const disconnected = document.querySelector("#disconnected");
let events = null;
let retry = null;
let plotly = null;
let newestHtml = "";
let takePlace = null; // scrolls to where the reader belongs, once the screen has loaded

function show(html) {
  const template = document.createElement("template");
  template.innerHTML = newestHtml = html;
  const focused = document.activeElement;
  mergeChildren(main, template.content);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = [main.querySelector("h1")?.firstChild.data.trim(), "trial-watcher"].filter(Boolean).join(" · ");
  if (takePlace && !main.querySelector("#loading")) {
    takePlace();
    takePlace = null;
  }
  draw();
}

function draw() {
  // Plotly is large, so it is loaded after the first view, and only by a screen that has or awaits a chart.
  if (!plotly && document.querySelector(".plot, #trials")) {
    plotly = load("script", { src: withToken("/assets/plotly.js"), onload: draw, onerror: () => (plotly = null) });
  }
  drawPlots({ onlyInSight: true, onFirstDraw: (plot) => plot.on("plotly_click", openTrial) });
}

function connect() {
  events?.close();
  clearTimeout(retry);
  if (document.hidden) return; // a browser allows only six connections to a host
  events = new EventSource(withToken(location.href));
  events.onmessage = ({ data, lastEventId }) => {
    if (lastEventId !== localStorage.getItem("proof")) return; // another program has taken the port
    disconnected.hidden = true;
    show(JSON.parse(data));
  };
  events.onerror = () => {
    // The browser's own retries would keep the old token, and end at the first refusal.
    events.close();
    disconnected.hidden = false;
    retry = setTimeout(connect, RETRY_MILLISECONDS);
  };
}

// The reader's place is kept for each entry of the history. The browser cannot restore it by itself, since a
// screen is still empty when it is opened.

let entry = null;

function scrollBoxes() {
  return [...main.querySelectorAll("[id] > .scroll")].map((box) => [box.parentElement.id, box]);
}

function savePlace() {
  if (takePlace) return;
  const boxes = Object.fromEntries(scrollBoxes().map(([id, box]) => [id, [box.scrollLeft, box.scrollTop]]));
  // Cards may come and go meanwhile, so the page's place is that of the first card in sight.
  const card = [...main.querySelectorAll(":scope > [id]:not(#trouble)")].find((each) => each.getBoundingClientRect().bottom > 0);
  const top = card?.getBoundingClientRect().top;
  sessionStorage.setItem(entry, JSON.stringify({ page: scrollY, card: card?.id, top, boxes }));
}

function restorePlace() {
  const place = JSON.parse(sessionStorage.getItem(entry));
  for (const [id, box] of scrollBoxes()) box.scrollTo(...(place?.boxes[id] ?? [0, 0]));
  const card = place && document.getElementById(place.card);
  if (card) scrollBy(0, card.getBoundingClientRect().top - place.top);
  else scrollTo(0, place?.page ?? 0);
}

function enter() {
  entry = history.state ?? crypto.randomUUID();
  history.replaceState(entry, "");
  for (const element of [...main.children]) discard(element);
  takePlace = restorePlace;
  connect();
}

function go(address) {
  savePlace();
  history.pushState(null, "", address);
  enter();
}

// Sorting, filtering and paging change only the query, so the page stays and only the stream is replaced.
function changeQuery(link) {
  const target = link.hash && document.querySelector(link.hash);
  history.replaceState(entry, "", link.pathname + link.search);
  if (target) target.scrollIntoView();
  connect();
}

function openTrial({ points: [point] }) {
  const name = point.customdata ?? point.data.meta?.[1];
  const namespace = location.pathname.split("/")[2];
  if (name && namespace) go(`/trials/${namespace}/${encodeURIComponent(name)}`);
}

main.addEventListener("click", (event) => {
  const copy = event.target.closest(".copy");
  if (copy) navigator.clipboard.writeText(copy.nextElementSibling.textContent).then(() => (copy.textContent = "Copied"));
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.getAttribute("href").startsWith("?")) changeQuery(link);
  else go(link.href);
});
main.addEventListener("submit", (event) => {
  event.preventDefault();
  go(`${event.target.action}?${new URLSearchParams(new FormData(event.target))}`);
});
main.addEventListener("scroll", ({ target }) => target.matches(".tail") && !isScrolledBack(target) && show(newestHtml), true);
addEventListener("popstate", () => {
  savePlace();
  enter();
});
// A reader who scrolls while the screen loads has chosen another place.
for (const type of ["wheel", "touchmove", "keydown", "pointerdown"]) addEventListener(type, () => (takePlace = null));
addEventListener("pagehide", savePlace);
document.addEventListener("visibilitychange", connect);
addEventListener("scroll", draw);
addEventListener("resize", draw);
onThemeChange(draw);
history.scrollRestoration = "manual";
enter();
