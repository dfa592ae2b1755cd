import { sendMessage } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { bytes, stamp } from "../format.js";
import { input, select } from "../forms.js";
import { live, refresh } from "../live.js";
import { address, badge, button, code, empty, heading, link, muted, table } from "../widgets.js";

/** Newest first. @param {Message[]} messages @param {boolean} withTopic */
export function messageTable(messages, withTopic) {
  /** @type {Column<Message>[]} */
  const topic = withTopic ? [{ title: "Topic", cell: (m) => link("topics", m.topic) }] : [];
  return table(messages.toReversed(), [
    { title: "Stored", cell: (m) => link("messages", m.offsetId, stamp(m.stored)) },
    ...topic,
    { title: "Tag", cell: (m) => (m.tag ? badge("plain", m.tag) : muted("–")) },
    { title: "Keys", cell: (m) => h("span", "brief", m.keys.join(" ") || muted("–")) },
    { title: "Body", kind: "clip", cell: (m) => (m.body ? code(m.body) : muted("binary")) },
    { title: "Size", kind: "number", cell: (m) => muted(bytes(m.size)) },
  ], "There are no such messages.");
}

/** @param {Visit} visit */
export function messagesPage({ query, signal }) {
  const [topic, by, value] = [query.get("topic") ?? "", query.get("by") ?? "key", query.get("value") ?? ""];
  const topicBox = input("topic", { value: topic, placeholder: "Any topic", ariaLabel: "Topic" });
  const byBox = select("by", [["key", "Key"], ["id", "Id"], ["tag", "Tag"]]);
  const valueBox = input("value", { value, type: "search", placeholder: "Leave empty for the topic's latest messages", ariaLabel: "What to find" });
  [byBox.value, byBox.ariaLabel] = [by, "Find by"];
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const to = address("messages", "", { topic: topicBox.value.trim(), by: byBox.value, value: valueBox.value.trim() });
    if (location.hash === to) refresh();
    location.hash = to;
  };
  const browsing = value === "" || by === "tag";
  const search = () => (browsing ? call("latest", { topic, tags: value }) : call("find", by === "id" ? { topic, id: value } : { topic, key: value }));
  return [
    heading("Messages", "Find one by its key or id, or look at a topic's latest", button("Send a message", () => sendMessage(topic), { icon: "send" })),
    h("section", "card",
      h("form", { className: "toolbar", onsubmit }, topicBox, byBox, valueBox, h("button", "primary", "Search")),
      browsing && topic === ""
        ? empty(value ? "Name the topic to search by tag." : "Name a topic, or give a key or an id.", "messages")
        : live(signal, search, (found) => messageTable(found, topic === ""), 0)),
  ];
}
