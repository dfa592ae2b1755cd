import { call } from "../api.js";
import { h } from "../dom.js";
import { bytes, counted, hexDump, span, stamp } from "../format.js";
import { live, refresh } from "../live.js";
import { badge, button, card, code, empty, facts, heading, link, muted, notice, table } from "../widgets.js";

/** @type {Record<string, import("../widgets.js").Tone>} */
const tones = { "consumed or skipped": "good", "handed out": "accent", "not yet consumed": "warn", retried: "warn", "dead letter": "bad" };

/** @param {Visit} visit */
export function messagePage({ name, signal }) {
  return [heading("Message", link("messages", "", "← Find another"), button("Refresh", refresh)), live(signal, () => call("message", name), messageDetail, 0)];
}

/** @param {MessageHistory} m */
function messageDetail(m) {
  const properties = Object.entries(m.properties).filter(([name]) => !["UNIQ_KEY", "TAGS", "KEYS"].includes(name));
  const size = `${bytes(m.size)} stored${m.truncated ? "; only the start is shown" : ""}`;
  return [
    m.held && notice("plain", "This is the message as it was held back, for a delay or a transaction. Once it is due or committed, ",
      link("messages", m.id, "its id"), " finds it in a queue."),
    m.problem && notice("warn", m.problem),
    h("div", "columns",
      h("div", "stack",
        card("Body", h("pre", "body", m.body ?? hexDump(m.bodyBase64 ?? "")), muted(size)),
        card("Groups", table(m.groups, [
          { title: "Group", kind: "wide", cell: (o) => link("groups", o.group) },
          { title: "State", kind: "number", cell: (o) => [!!o.retries && muted(counted(o.retries, "failure") + " "), badge(tones[o.state] ?? "plain", o.state)] },
        ], m.held ? "No group sees it in this form." : "No group consumes its topic.")),
        card("Trace", trace(m))),
      h("div", "stack",
        card("Details", facts([
          ["Id", code(m.id)],
          ["Offset id", code(m.offsetId)],
          ["Topic", link("topics", m.topic)],
          ["Place", m.held ? m.broker : `${m.broker}, queue ${m.queue}, offset ${m.offset}`],
          ["Tag", m.tag && badge("plain", m.tag)],
          ["Keys", m.keys.join(" ")],
          ["Sent", stamp(m.born)],
          ["From", code(m.bornHost)],
          ["Stored", stamp(m.stored)],
        ])),
        properties.length > 0 && card("Properties", facts(properties)))),
  ];
}

/** @param {MessageHistory} m */
function trace(m) {
  if (m.trace.length === 0) return empty("No client has reported on it. Clients do when their tracing is on.");
  return h("ol", "timeline", m.trace.map((event) => h("li", event.failed ? "bad" : "good",
    h("div", "", h("strong", "", event.what, event.failed && ", failed"), " by ", event.group || "a client", event.millis > 0 && ` in ${span(event.millis)}`),
    muted(`${stamp(event.time)} · ${event.client}`))));
}
