import { createTopic, sendMessage } from "../actions.js";
import { call } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { bytes, count, counted, rate, short, span, sum } from "../format.js";
import { live } from "../live.js";
import { button, card, heading, link, tiles } from "../widgets.js";
import { alertNotices } from "./alerts.js";
import { brokerTable } from "./cluster.js";
import { groupTable } from "./groups.js";

/** @param {Visit} visit */
export function overviewPage({ signal }) {
  const charts = [
    chart("Messages a second", [{ label: "In", color: "first", of: (s) => s.inPerSec }, { label: "Out", color: "second", of: (s) => s.outPerSec }]),
    chart("Send latency, ms", [{ label: "p99", color: "third", of: (s) => s.latencyP99Ms }, { label: "p50", color: "first", of: (s) => s.latencyP50Ms }]),
    chart("Consumer lag", [{ label: "Messages", color: "fourth", of: (s) => s.lag }]),
  ];
  return [
    heading("Overview", "The whole cluster, over the last ten minutes",
      button("Send a message", () => sendMessage(""), { icon: "send" }), button("Create a topic", createTopic, { icon: "plus", primary: true })),
    live(signal, () => Promise.all([call("status", {}), call("samples", {})]), ([brokers, samples]) => [
      alertNotices(brokers),
      headlines(brokers, samples.at(-1)),
      h("div", "charts", charts.map((draw) => draw(samples))),
    ]),
    live(signal, () => call("groups", {}), busiestGroups, 5000),
    live(signal, () => call("status", {}), (brokers) => card("Brokers", brokerTable(brokers), link("cluster", "", "Cluster")), 5000),
  ];
}

/** @param {BrokerStatus[]} brokers @param {Sample | undefined} now */
function headlines(brokers, now) {
  const masters = brokers.flatMap(({ figures }) => (figures?.master ? [figures] : []));
  const fullest = Math.max(...brokers.map(({ figures }) => figures?.diskUsed ?? 0));
  /** @param {string} value @param {string} unit */
  const measure = (value, unit) => [value, h("small", "", unit)];
  return tiles(
    ["Messages in", measure(rate(now?.inPerSec ?? 0), "/s"), `${bytes(now?.inBytesPerSec ?? 0)}/s`],
    ["Messages out", measure(rate(now?.outPerSec ?? 0), "/s"), `${bytes(now?.outBytesPerSec ?? 0)}/s`],
    ["Send latency, p99", now?.latencyP99Ms ? measure(short(now.latencyP99Ms), "ms") : "–", now?.latencyP99Ms ? `median ${short(now.latencyP50Ms)} ms` : "no sends"],
    ["Consumer lag", count(now?.lag ?? 0), now?.lag ? `oldest ${span(now.lagAgeMs)}` : "all caught up"],
    ["Log", bytes(sum(masters, (m) => m.logBytes)), `disk ${Math.round(fullest * 100)}% full`],
  );
}

/** @param {Page<Group>} page */
function busiestGroups({ items, total }) {
  const behind = items.toSorted((a, b) => (b.activity?.lag ?? 0) - (a.activity?.lag ?? 0)).slice(0, 5);
  const title = total > items.length ? `Furthest behind, of the first ${items.length} groups` : "Groups furthest behind";
  return card(title, groupTable(behind, false), link("groups", "", counted(total, "group")));
}
