import { call } from "../api.js";
import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { live } from "../live.js";
import { badge, card, code, empty, heading, link, notice, table, when } from "../widgets.js";

/** The alerts that fire, and the brokers that cannot say. @param {BrokerStatus[]} brokers */
export function troubles(brokers) {
  return brokers.flatMap((broker) => {
    const silence = broker.problem ? [{ name: "no answer", subject: broker.name, message: broker.problem, since: 0 }] : [];
    return [...silence, ...(broker.alerts ?? [])].map((alert) => ({ ...alert, broker }));
  });
}

/** @param {BrokerStatus[]} brokers */
export function alertNotices(brokers) {
  const all = troubles(brokers);
  return all.length > 0 && notice("warn", h("div", "summary", link("alerts", "", h("strong", "", `${counted(all.length, "alert")} firing`)),
    h("div", "", all.slice(0, 3).map((alert) => h("p", "sentence", alert.message)))));
}

/** @param {Visit} visit */
export function alertsPage({ signal }) {
  return [
    heading("Alerts", "What needs attention, and why clients were turned away"),
    card("Firing", live(signal, () => call("status", {}), (brokers) => table(troubles(brokers), [
      { title: "Alert", cell: (a) => badge("warn", a.name.replaceAll("_", " ")) },
      { title: "What", kind: "wide", cell: (a) => a.message },
      { title: "Broker", cell: (a) => code(a.broker.address) },
      { title: "Since", kind: "number", cell: (a) => when(a.since) },
    ], empty("No alert is firing.", "check")))),
    card("Recent refusals", live(signal, () => call("refusals", {}), (refusals) => table(refusals, [
      { title: "Request", cell: (r) => badge("plain", r.request) },
      { title: "Cause", kind: "wide", cell: (r) => r.cause },
      { title: "Client", cell: (r) => code(r.client) },
      { title: "Times", kind: "number", cell: (r) => count(r.count) },
      { title: "Last", kind: "number", cell: (r) => when(r.last) },
    ], empty("No request has been refused lately.", "check")))),
  ];
}
