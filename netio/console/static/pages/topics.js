import { createTopic, sendMessage } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, rate } from "../format.js";
import { listing } from "../listing.js";
import { live, refresh } from "../live.js";
import { address, back, badge, button, card, facts, figure, heading, link, meter, muted, table, tiles, when } from "../widgets.js";
import { messageTable } from "./messages.js";

/** @type {Record<string, string>} */
const permissions = { rw: "read, write", r: "read only", w: "write only", none: "closed" };

/** @param {Topic} topic */
const permission = (topic) => (topic.permission === "rw" ? muted(permissions.rw) : badge("warn", permissions[topic.permission]));

/** @param {Topic} topic */
const type = ({ attributes }) => (attributes["message.type"] ? badge("accent", attributes["message.type"]) : muted("any"));

/** @param {Visit} visit */
export function topicsPage(visit) {
  return [
    heading("Topics", "What producers send to", button("Create a topic", createTopic, { icon: "plus", primary: true })),
    listing(visit, "topics", "System, retry and dead-letter topics", (wanted) => call("topics", wanted), (topics, searched) => table(topics, [
      { title: "Topic", kind: "wide", cell: (t) => link("topics", t.name) },
      { title: "Type", cell: type },
      { title: "Permission", cell: permission },
      { title: "Queues", kind: "number", cell: (t) => t.queueCount },
      { title: "Messages", kind: "number", cell: (t) => figure(t.contents?.messages) },
      { title: "In/s", kind: "number", cell: (t) => (t.contents?.inRate ? rate(t.contents.inRate) : figure(t.contents?.inRate)) },
      { title: "Last message", kind: "number", cell: (t) => when(t.contents?.lastStored) },
    ], searched ? "No topic has such a name." : "There are no topics yet.")),
  ];
}

/** @param {Visit} visit */
export function topicPage({ name, signal }) {
  const browse = h("span", "actions", h("a", { href: address("messages", "", { topic: name }) }, "Search"), button("Refresh", refresh));
  return [
    heading(name, back("topics"), button("Send a message", () => sendMessage(name), { icon: "send", primary: true })),
    live(signal, () => call("topic", name), topicDetail),
    card("Latest messages", live(signal, () => call("latest", { topic: name }), (all) => messageTable(all, false), 0), browse),
  ];
}

/** @param {TopicDetail} topic */
function topicDetail(topic) {
  const longest = topic.queues.reduce((most, q) => Math.max(most, q.maxOffset - q.minOffset), 1);
  return [
    tiles(["Messages", count(topic.contents?.messages ?? 0)], ["Messages in a second", rate(topic.contents?.inRate ?? 0)],
      ["Queues", count(topic.queueCount)], ["Last message", when(topic.contents?.lastStored)]),
    h("div", "columns",
      card("Queues", table(topic.queues, [
        { title: "Broker", cell: (q) => q.broker },
        { title: "Queue", kind: "number", cell: (q) => q.id },
        { title: "Min offset", kind: "number", cell: (q) => figure(q.minOffset) },
        { title: "Max offset", kind: "number", cell: (q) => figure(q.maxOffset) },
        { title: "Messages", kind: "number", cell: (q) => meter((q.maxOffset - q.minOffset) / longest, figure(q.maxOffset - q.minOffset)) },
        { title: "Last", kind: "number", cell: (q) => when(q.lastStored) },
      ], "It has no queues.")),
      h("div", "stack",
        card("Groups", table(topic.groups, [
          { title: "Group", kind: "wide", cell: (g) => link("groups", g.name) },
          { title: "Lag", kind: "number", cell: (g) => figure(g.lag) },
        ], "No group consumes it.")),
        card("Settings", facts([["Permission", permission(topic)], ["Brokers", topic.brokers.join(", ")], ...Object.entries(topic.attributes)])))),
  ];
}
