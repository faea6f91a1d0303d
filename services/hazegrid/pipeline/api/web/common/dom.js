// Builds the pages from nodes, never from markup, so that a user's text stays text.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The content security policy allows styles set this way, but no style attribute.
    if (name === "style") Object.entries(value).forEach((rule) => node.style.setProperty(...rule));
    else if (typeof value === "function") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const lastShown = new WeakMap(); // each element's content, before any handler changed it

// Replaces an element's children, unless they are unchanged. A needless redraw would drop the
// focus, and make a screen reader repeat the text. A child's focus passes to the new child with the
// same `data-focus`.
export function show(parent, ...children) {
  const next = document.createDocumentFragment();
  next.append(...present(children));
  const last = lastShown.get(parent);
  if (last?.first === parent.firstChild && next.isEqualNode(last.content)) return;
  const { focus } = parent.contains(document.activeElement) ? document.activeElement.dataset : {};
  lastShown.set(parent, { content: next.cloneNode(true), first: next.firstChild });
  parent.replaceChildren(next);
  if (focus) parent.querySelector(`[data-focus="${focus}"]`)?.focus({ preventScroll: true });
}

export const notice = (text, kind = "") => html("li", { class: `notice ${kind}` }, text);
