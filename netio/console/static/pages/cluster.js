import { call } from "../api.js";
import { bytes, rate, span } from "../format.js";
import { live } from "../live.js";
import { badge, card, code, facts, heading, link, meter, muted, notice, table } from "../widgets.js";

/** @param {BrokerStatus[]} brokers */
export function brokerTable(brokers) {
  /** @param {(figures: Figures) => Child} of @returns {(broker: BrokerStatus) => Child} */
  const known = (of) => ({ figures }) => (figures ? of(figures) : muted("–"));
  return table(brokers, [
    { title: "Broker", cell: (b) => link("actors", b.address, b.name) },
    { title: "Role", cell: ({ figures }) => (figures ? badge(figures.master ? "good" : "plain", figures.master ? "master" : "slave") : badge("bad", "no answer")) },
    { title: "Address", kind: "wide", cell: (b) => [code(b.address), " ", muted(b.cluster)] },
    { title: "Up", kind: "number", cell: known((f) => span(Math.max(Date.now() - f.started, 0))) },
    { title: "In/s", kind: "number", cell: known((f) => rate(f.inRate)) },
    { title: "Out/s", kind: "number", cell: known((f) => rate(f.outRate)) },
    { title: "Log", kind: "number", cell: known((f) => bytes(f.logBytes)) },
    { title: "Disk", kind: "number", cell: known((f) => meter(f.diskUsed, `${Math.round(f.diskUsed * 100)}%`)) },
  ], "");
}

/** @param {Visit} visit */
export function clusterPage({ signal, session }) {
  return [
    heading("Cluster", session.replicated ? "Every broker that the name servers know" : "Every broker that the name servers know. This one runs without automatic failover"),
    live(signal, () => call("status", {}), (brokers) => [
      brokers.map((broker) => broker.problem && notice("bad", broker.problem)),
      card("Brokers", brokerTable(brokers)),
    ]),
    session.replicated && live(signal, () => call("failover", {}), failover),
  ];
}

/** @param {Failover} status */
function failover({ leader, peers, problem, groups }) {
  return [
    problem && notice("bad", problem),
    (groups ?? []).map((group) => [
      group.problem && notice("bad", `${group.name}: ${group.problem}`),
      card(`Replicas of ${group.name}`, table(group.replicas ?? [], [
        { title: "Node", cell: (r) => code(r.node) },
        { title: "Role", cell: (r) => badge(r.role === "down" ? "bad" : r.node === group.master ? "good" : "plain", r.role) },
        { title: "State", kind: "wide", cell: (r) => [badge(r.inSync ? "good" : "warn", r.inSync ? "in sync" : "out of sync"), " ", muted(r.problem)] },
        { title: "Log ends at", kind: "number", cell: (r) => bytes(r.end) },
        { title: "Behind", kind: "number", cell: (r) => bytes(r.lag) },
      ], "None has reported."), muted(`epoch ${group.epoch}; writes need ${group.minInSync} in sync`)),
    ]),
    card("Controller", facts([["Leader", leader && code(leader)], ["Members", peers?.map((peer) => [code(peer), " "])]])),
  ];
}
