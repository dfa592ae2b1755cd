// Everything on a page is built here, and a string only ever becomes a text node.

// Characters that would hide, or reorder the text around them.
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === null || child === undefined || child === false) return [];
  if (child instanceof Node) return [child];
  const text = String(child).replaceAll("\r\n", "\n");
  return [text.replace(unseen, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`)];
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [settings] its classes, or its properties
 * @param {Child[]} children
 */
export function h(tag, settings = "", ...children) {
  const element = document.createElement(tag);
  if (settings) Object.assign(element, typeof settings === "string" ? { className: settings } : settings);
  fill(element, children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

const icons = {
  overview: "M3 12h4l3-7 4 14 3-7h4",
  topics: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  groups: "M9 4a3.5 3.5 0 100 7 3.5 3.5 0 000-7M2.5 20a6.5 5.5 0 0113 0M16 4.3a3.5 3.5 0 010 6.4M18 14.8c2.2.9 3.5 2.8 3.5 5.2",
  messages: "M11 4a7 7 0 100 14 7 7 0 000-14M16 16l5 5",
  pending: "M12 3a9 9 0 100 18 9 9 0 000-18M12 7v5l3.5 2",
  "dead-letters": "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  cluster: "M4 4h16v6.5H4zM4 13.5h16V20H4zM7.5 7.25h.01M7.5 16.75h.01",
  actors: "M9.5 3h5v5h-5zM3 16h5v5H3zM16 16h5v5h-5zM12 8v4M5.5 16v-4h13v4",
  alerts: "M6 10a6 6 0 0112 0c0 5 2 7 2 7H4s2-2 2-7M10 20.5h4",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3h.01",
  check: "M12 3a9 9 0 100 18 9 9 0 000-18M8 12.3l2.8 2.8L16 9.5",
  plus: "M12 5v14M5 12h14",
  send: "M21 3L3 10.5l7.5 3 3 7.5zM21 3L10.5 13.5",
  rewind: "M4 5v5h5M4.5 10A8 8 0 114.5 15",
};

/** @typedef {keyof typeof icons} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icons[name] }));
}
