import { call } from "../api.js";
import { counted, stamp, sum } from "../format.js";
import { live } from "../live.js";
import { card, code, figure, heading, link, muted, table, when } from "../widgets.js";

/** @type {Column<HeldMessage>[]} */
const identity = [
  { title: "Topic", cell: (m) => link("topics", m.topic) },
  { title: "Message", kind: "wide", cell: (m) => link("messages", m.offsetId, code(m.id || m.offsetId)) },
];

/** @param {Visit} visit */
export function pendingPage({ signal }) {
  return [
    heading("Pending", "Messages that no consumer sees yet"),
    live(signal, () => Promise.all([call("status", {}), call("timers", {}), call("transactions", {})]), ([brokers, timers, transactions]) => {
      const masters = brokers.flatMap(({ figures }) => (figures?.master ? [figures] : []));
      return [
        card("Undecided transactions, oldest first", table(transactions, [
          ...identity,
          { title: "Producer group", cell: (m) => m.producerGroup },
          { title: "Checks", kind: "number", cell: (m) => figure(m.checks ?? 0) },
          { title: "Begun", kind: "number", cell: (m) => when(m.time) },
        ], "Every transaction is decided."), muted(counted(sum(masters, (m) => m.undecidedTransactions), "transaction"))),
        card("Timers, next first", table(timers, [
          ...identity,
          { title: "Due at", cell: (m) => muted(stamp(m.time).slice(0, -4)) },
          { title: "Due", kind: "number", cell: (m) => when(m.time) },
        ], "No message is waiting for its time."), muted(counted(sum(masters, (m) => m.pendingTimers), "timer"))),
      ];
    }),
  ];
}
