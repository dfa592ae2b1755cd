import { h, icon } from "./dom.js";
import { count, relative, stamp } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "plain" | "accent"} Tone */

/** @param {string} section @param {string} [name] @param {Record<string, string>} [query] */
export function address(section, name = "", query = {}) {
  const search = new URLSearchParams(query).toString();
  return `#/${section}${name && "/" + encodeURIComponent(name)}${search && "?" + search}`;
}

/** @param {string} section @param {string} name @param {Child} [text] */
export const link = (section, name, text = name) => h("a", { href: address(section, name) }, text);

/** @param {string} section */
export const back = (section) => link(section, "", `← All ${section.replace("-", " ")}`);

/** @param {Child} title @param {Child} subtitle @param {Child[]} actions */
export function heading(title, subtitle, ...actions) {
  return h("header", "heading", h("div", "", h("h1", "", title), h("p", "", subtitle)), h("div", "actions", actions));
}

/** @param {Child} title @param {Child} content @param {Child} [aside] */
export function card(title, content, aside) {
  return h("section", "card", h("header", "", h("h2", "", title), h("div", "aside", aside)), content);
}

/** @param {[label: string, value: Child, note?: Child][]} figures */
export function tiles(...figures) {
  return h("div", "tiles", figures.map(([label, value, note]) =>
    h("div", "tile", h("span", "label", label), h("strong", "", value), h("span", "note", note))));
}

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => h("span", `badge ${tone}`, text);

/** @param {Tone} tone @param {Child[]} content */
export const notice = (tone, ...content) => h("div", { className: `notice ${tone}`, role: "status" }, icon("warning"), h("div", "", content));

/** @param {Child} text */
export const muted = (text) => h("span", "muted", text);

/** @param {Child} text */
export const code = (text) => h("code", "", text);

/** @param {Child} text @param {import("./dom.js").IconName} [name] */
export const empty = (text, name) => h("p", "empty", name && icon(name), text);

/** A count that stands out only when it is not zero. @param {number | null | undefined} n */
export const figure = (n) => (n ? count(n) : muted(n === 0 ? "0" : "–"));

/** @param {number | undefined} time */
export const when = (time) => (time ? h("time", { title: stamp(time) }, relative(time)) : muted("–"));

/** @param {number} share from 0 to 1 @param {Child} text @param {Tone} [tone] */
export function meter(share, text, tone = "accent") {
  const bar = h("span", tone);
  bar.style.width = `${share > 0 ? Math.max(share * 100, 3) : 0}%`;
  return h("span", "meter", h("span", "", text), h("span", "track", bar));
}

/** @param {string} label @param {() => void} onclick @param {{icon?: import("./dom.js").IconName, primary?: boolean}} [look] */
export function button(label, onclick, look = {}) {
  return h("button", { type: "button", className: look.primary ? "primary" : "", onclick }, look.icon && icon(look.icon), label);
}

const mostRows = 256;

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {Child} ifEmpty */
export function table(rows, columns, ifEmpty) {
  if (rows.length === 0) return ifEmpty instanceof Node ? ifEmpty : empty(ifEmpty);
  const head = h("tr", "", columns.map((column) => h("th", column.kind, column.title)));
  const body = rows.slice(0, mostRows).map((row) => h("tr", "", columns.map((column) => h("td", column.kind, column.cell(row)))));
  return h("div", "scroll", h("table", "", h("thead", "", head), h("tbody", "", body)),
    rows.length > mostRows && empty(`And ${count(rows.length - mostRows)} more, which the command line lists.`));
}

/** @param {[name: string, value: Child][]} pairs */
export const facts = (pairs) => h("dl", "facts", pairs.map(([name, value]) => [h("dt", "", name), h("dd", "", value || muted("–"))]));
