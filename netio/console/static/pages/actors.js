import { call } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { badge, card, code, figure, heading, link, muted, table, when } from "../widgets.js";

const mostSiblings = 40;

/** @typedef {{depth: number, actor?: Actor, more?: number}} Row */

/** @param {Visit} visit */
export function actorsPage({ name, signal, session }) {
  const broker = name || session.address;
  return [
    heading("Actors", ["The supervision tree of ", code(broker), ". Choose another broker under ", link("cluster", "", "Cluster")]),
    card("Supervision tree", live(signal, () => call("actors", broker), tree, 5000)),
  ];
}

/** Of many siblings, such as the topics' actors, those in most trouble are kept. @param {Actor[]} actors */
function flatten(actors) {
  /** @type {Map<string, Actor[]>} */
  const children = new Map(actors.map((actor) => [actor.name, []]));
  const roots = actors.filter((actor) => !children.get(actor.parent ?? "")?.push(actor));
  /** @param {Actor[]} siblings @param {number} depth @returns {Row[]} */
  const rowsOf = (siblings, depth) => {
    const more = siblings.length - mostSiblings;
    const kept = more > 0 ? siblings.toSorted((a, b) => b.restarts - a.restarts || b.mailbox - a.mailbox).slice(0, mostSiblings) : siblings;
    const rows = kept.flatMap((actor) => [{ depth, actor }, ...rowsOf(children.get(actor.name) ?? [], depth + 1)]);
    return more > 0 ? [...rows, { depth, more }] : rows;
  };
  return rowsOf(roots, 0);
}

/** @param {Actor[]} actors */
function tree(actors) {
  /** @param {Row} row */
  const branch = ({ depth, actor, more }) => h("span", "branch", Array.from({ length: depth }, () => h("i")),
    actor ? h(actor.supervisor ? "strong" : "span", "", actor.name) : muted(`and ${count(more ?? 0)} more`));
  return table(flatten(actors), [
    { title: "Actor", cell: branch },
    { title: "State", cell: ({ actor }) => actor && badge(actor.state === "running" ? "good" : "bad", actor.state) },
    { title: "Mailbox", kind: "number", cell: ({ actor }) => actor && !actor.supervisor && figure(actor.mailbox) },
    { title: "Restarts", kind: "number", cell: ({ actor }) => actor && figure(actor.restarts) },
    { title: "Last failure", kind: "wide", cell: ({ actor }) => actor?.lastFailure && [muted(when(actor.failedAt)), " ", actor.lastFailure.split("\n")[0]] },
  ], "");
}
