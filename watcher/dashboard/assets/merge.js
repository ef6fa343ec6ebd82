
// Changes only what differs between the page and a fresh copy of it. A node that stays is never inserted
// again, so the focus, scroll positions, ticked boxes and zoomed charts stay as they are.

function merge(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
  } else if (shown.matches(".plot")) {
    if (shown.dataset.figure !== fresh.dataset.figure) shown.dataset.figure = fresh.dataset.figure;
  } else if (!isScrolledBack(shown) && !shown.isEqualNode(fresh)) {
    for (const { name } of [...shown.attributes]) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    mergeChildren(shown, fresh);
  }
}

// A log stands still while someone reads its earlier lines.
function isScrolledBack(element) {
  return element.matches(".tail") && element.scrollTop < -1;
}

function mergeChildren(shown, fresh) {
  // Elements are paired by their id, or else in order by their tag and first class. Text has no state to lose.
  const keyOf = (element) => `${element.nodeName}#${element.id || `.${element.classList[0]}`}`;
  const unused = Map.groupBy(shown.children, keyOf);
  const wanted = [...fresh.childNodes];
  const matches = new Map([...fresh.children].map((element) => [element, unused.get(keyOf(element))?.shift()]));
  for (const element of [...unused.values()].flat()) discard(element);

  let next = shown.firstChild;
  const isText = (node) => node && node.nodeType !== Node.ELEMENT_NODE;
  const dropText = () => {
    while (isText(next)) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
  };
  for (const node of wanted) {
    if (matches.get(node)) dropText();
    const match = isText(node) && isText(next) ? next : matches.get(node);
    if (match) merge(match, node);
    if (match && match === next) next = next.nextSibling;
    else shown.insertBefore(match ?? node, next);
  }
  dropText();
}

function discard(element) {
  for (const plot of element.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  element.remove();
}
