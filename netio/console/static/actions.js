// The dialogs that change something.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, reason, stamp, sum } from "./format.js";
import { ask, field, input, select } from "./forms.js";
import { link } from "./widgets.js";

export async function createTopic() {
  const brokers = await call("status", {}).catch(() => []); // a user may create topics without seeing the cluster
  const clusters = [...new Set(brokers.map((broker) => broker.cluster))];
  const name = input("name", { required: true, placeholder: "orders" });
  const queues = input("queues", { type: "number", min: "1", value: "8", required: true });
  const type = select("type", [["", "Any"], ["NORMAL", "Normal"], ["FIFO", "FIFO"], ["DELAY", "Delay"], ["TRANSACTION", "Transaction"], ["PRIORITY", "Priority"], ["LITE", "Lite"]]);
  const cluster = select("cluster", clusters.map((each) => [each, each]));
  const fields = [
    field("Name", name),
    h("div", "pair", field("Queues on each broker", queues), field("Message type", type)),
    clusters.length > 1 && field("Cluster", cluster),
  ];
  ask("Create a topic", fields, "Create", async () => {
    const topic = name.value.trim();
    const on = await call("create-topic", {
      name: topic, cluster: cluster.value, queues: queues.valueAsNumber, attributes: type.value ? { "message.type": type.value } : {},
    });
    return ["Created ", link("topics", topic), ` on ${on.join(", ")}.`];
  });
}

/** @param {string} to a topic, or empty */
export function sendMessage(to) {
  const topic = input("topic", { required: true, value: to });
  const body = h("textarea", { name: "body", required: true, rows: 6, spellcheck: false, autofocus: to !== "" });
  const [tag, keys] = [input("tag"), input("keys", { placeholder: "separated by spaces" })];
  const delay = input("delay", { type: "number", min: "0", value: "0", required: true });
  const fields = [field("Topic", topic), field("Body", body), h("div", "pair", field("Tag", tag), field("Keys", keys), field("Delay in seconds", delay))];
  ask("Send a message", fields, "Send", async () => {
    const receipt = await call("send", {
      topic: topic.value.trim(), body: body.value, tag: tag.value.trim(), keys: keys.value.match(/\S+/g) ?? [], delayMillis: delay.valueAsNumber * 1000,
    });
    return ["Sent ", link("messages", receipt.offsetId, receipt.id)];
  });
}

/** @param {GroupDetail} group */
export function resetOffsets(group) {
  const topic = input("topic", { placeholder: "All that it consumes" });
  const consumed = h("datalist", { id: "consumed" }, group.activity.topics.map((value) => h("option", { value })));
  topic.setAttribute("list", consumed.id);
  const to = select("to", [["time", "A time"], ["0", "The earliest message"], ["-1", "The end, skipping all"]]);
  const time = input("time", { type: "datetime-local", step: "1", required: true, value: stamp(Date.now() - 600_000).slice(0, 19).replace(" ", "T") });
  const effect = h("p", "effect");
  /** @param {boolean} dryRun */
  const reset = async (dryRun) => {
    const at = to.value === "time" ? new Date(time.value).getTime() : Number(to.value);
    if (!(at <= Date.now()) || (to.value === "time" && at < 0)) throw new Error("Give a time in the past.");
    const moves = await call("reset", { group: group.name, topic: topic.value.trim(), time: at, dryRun });
    const [again, skipped] = [sum(moves, (m) => Math.max(m.from - m.to, 0)), sum(moves, (m) => Math.max(m.to - m.from, 0))];
    return `${group.name} will consume ${counted(again, "message")} again, and skip ${count(skipped)}.`;
  };
  let turn = 0;
  const preview = async () => {
    const mine = ++turn;
    time.disabled = to.value !== "time";
    const text = await reset(true).catch(reason);
    if (mine === turn) fill(effect, text);
  };
  ask("Reset offsets", h("div", { className: "fields", oninput: preview }, field("Topic", topic), consumed, h("div", "pair", field("To", to), field("Local time", time)), effect),
    "Reset", () => reset(false));
  preview();
}

/** @param {SetAside} of @param {number} waiting */
export function redrive(of, waiting) {
  const rate = input("rate", { type: "number", min: "1", value: "100", required: true });
  const effect = of.transactions
    ? `The producers of ${counted(waiting, "abandoned transaction")} will be asked about them again.`
    : `${counted(waiting, "dead letter")} will go back to ${of.group}, each once, and to no other group.`;
  ask("Redrive", [h("p", "effect", effect), field("Messages a second", rate)], "Redrive", async () => {
    await call("redrive", { ...of, rate: rate.valueAsNumber });
    return "The redrive has started. It goes on if you close this page.";
  });
}

/** @param {SetAside} of */
export function stopRedrive(of) {
  ask("Stop the redrive", h("p", "effect", "What has not been sent back yet waits for a later redrive."), "Stop", async () => {
    await call("stop-redrive", of);
    return "The redrive has stopped.";
  });
}
