"use strict";
// Keeps the token, and loads the style and the script with it. Unlike a cookie, the browser's storage belongs
// to this one port. All tabs share it, so an old tab gets the token of a restarted dashboard from a new tab.

for (const [name, secret] of Object.entries(document.documentElement.dataset)) localStorage.setItem(name, secret);

function withToken(address) {
  const url = new URL(address, location.href);
  url.searchParams.set("token", localStorage.getItem("token") ?? "");
  return url;
}

function load(tag, properties) {
  return document.head.appendChild(Object.assign(document.createElement(tag), properties));
}

function refuse() {
  document.querySelector("#refused").hidden = false;
  addEventListener("storage", () => location.reload());
}

{
  const shown = new URL(location.href);
  shown.searchParams.delete("token");
  history.replaceState(history.state, "", shown);
}
load("link", {
  rel: "stylesheet",
  href: withToken("/assets/page.css"),
  onload: () => load("script", { src: withToken("/assets/page.js"), onerror: refuse }),
  onerror: refuse,
});
