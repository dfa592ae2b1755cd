import { redrive, stopRedrive } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, sum } from "../format.js";
import { live } from "../live.js";
import { back, badge, button, card, code, empty, figure, heading, link, meter, muted, table, when } from "../widgets.js";

/** @param {Visit} visit */
export function deadLettersPage({ name, signal }) {
  /** @param {string} title @param {SetAside} of */
  const messages = (title, of) => live(signal, () => call("dead-letters", of), (rows) =>
    card(title, letterTable(rows), h("span", "actions", progress(rows), redriveButton(of, rows))));
  if (name) return [heading(name, back("dead-letters")), messages("Dead letters, oldest first", { group: name })];
  return [
    heading("Dead letters", "What consumers kept failing on, and transactions that nobody decided"),
    card("Groups", live(signal, () => call("dead-letters", {}), groupTable)),
    messages("Abandoned transactions", { transactions: true }),
  ];
}

/** @param {DeadLetters[]} rows one for each group and broker */
function groupTable(rows) {
  /** @type {Map<string, DeadLetters[]>} */
  const groups = new Map();
  for (const row of rows) groups.set(row.group, [...(groups.get(row.group) ?? []), row]);
  return table([...groups], [
    { title: "Group", kind: "wide", cell: ([group]) => link("dead-letters", group) },
    { title: "Last redrive", kind: "number", cell: ([, its]) => progress(its) || muted("–") },
    { title: "Waiting", kind: "number", cell: ([, its]) => figure(sum(its, (row) => row.waiting)) },
    { title: "", kind: "number", cell: ([group, its]) => redriveButton({ group }, its) },
  ], empty("No group has dead letters.", "check"));
}

/** @param {DeadLetters[]} rows */
function progress(rows) {
  const [sent, left] = [sum(rows, (row) => row.redrive.sent), sum(rows, (row) => row.redrive.left)];
  const problem = rows.find((row) => row.redrive.problem)?.redrive.problem;
  if (problem) return badge("bad", problem);
  if (left > 0) return meter(sent / (sent + left), `${count(sent)} of ${count(sent + left)}`);
  return sent > 0 && muted(`${count(sent)} sent back`);
}

/** @param {SetAside} of @param {DeadLetters[]} rows */
function redriveButton(of, rows) {
  if (rows.some((row) => row.redrive.left > 0)) return button("Stop", () => stopRedrive(of));
  const waiting = sum(rows, (row) => row.waiting);
  return waiting > 0 && button("Redrive", () => redrive(of, waiting), { icon: "rewind" });
}

/** @param {DeadLetters[]} rows */
function letterTable(rows) {
  return table(rows.flatMap((row) => row.messages ?? []).sort((a, b) => a.setAside - b.setAside), [
    { title: "Message", cell: (m) => link("messages", m.id, code(m.uniqueKey || m.id)) },
    { title: "Topic", cell: (m) => link("topics", m.topic) },
    { title: "Tag and keys", kind: "clip", cell: (m) => [m.tag && badge("plain", m.tag), " ", m.keys] },
    { title: "Attempts", kind: "number", cell: (m) => m.attempts },
    { title: "Size", kind: "number", cell: (m) => muted(bytes(m.bodySize)) },
    { title: "Set aside", kind: "number", cell: (m) => when(m.setAside) },
  ], empty("Nothing is waiting.", "check"));
}
