import { resetOffsets } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, counted, rate, span } from "../format.js";
import { listing } from "../listing.js";
import { live } from "../live.js";
import { back, badge, button, card, code, figure, heading, link, meter, muted, notice, table, tiles } from "../widgets.js";

const fullBar = 100; // the least lag that fills one, so that a group that keeps up looks it

/** @param {Activity | null} activity */
function state(activity) {
  if (!activity) return muted("no permission");
  if (activity.mismatch) return badge("bad", "mismatched");
  if (activity.memberCount === 0) return badge("plain", "offline");
  return badge("good", activity.broadcast ? "broadcasting" : "online");
}

/** @param {Group[]} groups @param {boolean} searched */
export function groupTable(groups, searched) {
  const worst = Math.max(fullBar, ...groups.map((g) => g.activity?.lag ?? 0));
  return table(groups, [
    { title: "Group", cell: (g) => link("groups", g.name) },
    { title: "State", cell: (g) => state(g.activity) },
    { title: "Topics", kind: "clip", cell: (g) => muted(g.activity?.topics.join(", ")) },
    { title: "Members", kind: "number", cell: (g) => figure(g.activity?.memberCount) },
    { title: "Out/s", kind: "number", cell: (g) => (g.activity?.outRate ? rate(g.activity.outRate) : figure(g.activity?.outRate)) },
    { title: "Lag", kind: "number", cell: (g) => meter((g.activity?.lag ?? 0) / worst, figure(g.activity?.lag), "warn") },
    { title: "Oldest", kind: "number", cell: (g) => (g.activity?.lagMillis ? span(g.activity.lagMillis) : muted("–")) },
    { title: "Dead letters", kind: "number", cell: (g) => (g.activity?.deadLetters ? link("dead-letters", g.name, count(g.activity.deadLetters)) : figure(g.activity?.deadLetters)) },
  ], searched ? "No group has such a name." : "No consumer has connected yet.");
}

/** @param {Visit} visit */
export function groupsPage(visit) {
  return [
    heading("Groups", "Who consumes, and how far behind they are"),
    listing(visit, "groups", "Groups of RocketMQ's tools", (wanted) => call("groups", wanted), groupTable),
  ];
}

/** @param {Visit} visit */
export function groupPage({ name, signal }) {
  /** @type {GroupDetail | undefined} */
  let shown;
  const reset = button("Reset offsets", () => shown && resetOffsets(shown), { icon: "rewind" });
  reset.disabled = true;
  return [
    heading(name, back("groups"), reset),
    live(signal, () => call("group", name), (group) => {
      [shown, reset.disabled] = [group, false];
      return groupDetail(group);
    }),
  ];
}

/** @param {GroupDetail} group */
function groupDetail({ name, activity, members, subscriptions, queues, maxRetries }) {
  const { mismatch } = activity;
  const worst = queues.reduce((most, q) => Math.max(most, q.lag), fullBar);
  return [
    mismatch && notice("bad", h("strong", "", `Members subscribe differently to ${mismatch.topic}, so each misses messages.`),
      " Give them one subscription, or a group each.",
      [0, 1].map((i) => h("p", "", mismatch.clients[i], ": ", code(mismatch.expressions[i])))),
    tiles(["Lag", count(activity.lag), activity.lag ? `oldest ${span(activity.lagMillis)}` : "caught up"],
      ["Messages out a second", rate(activity.outRate), "over the last minute"], ["Members", count(activity.memberCount), state(activity)],
      ["Dead letters", link("dead-letters", name, count(activity.deadLetters)), `by default after ${counted(maxRetries + 1, "attempt")}`]),
    members.length > 0 && h("div", "columns",
      card("Members", table(members, [
        { title: "Client", kind: "wide", cell: (m) => m.clientId },
        { title: "Address", cell: (m) => code(m.address) },
        { title: "Language", cell: (m) => muted(m.language) },
      ], "")),
      card("Subscriptions", table(subscriptions, [
        { title: "Topic", cell: (s) => link("topics", s.topic) },
        { title: "Filter", kind: "wide", cell: (s) => code(s.expression) },
      ], "None."))),
    card("Queues", table(queues, [
      { title: "Topic", kind: "wide", cell: (q) => link("topics", q.topic) },
      { title: "Broker", cell: (q) => q.broker },
      { title: "Queue", kind: "number", cell: (q) => q.queue },
      { title: "Offset", kind: "number", cell: (q) => figure(q.offset) },
      { title: "Max offset", kind: "number", cell: (q) => figure(q.maxOffset) },
      { title: "In flight", kind: "number", cell: (q) => figure(q.inFlight) },
      { title: "Lag", kind: "number", cell: (q) => meter(q.lag / worst, figure(q.lag), "warn") },
    ], activity.broadcast ? "Broadcasting members keep their own offsets." : "It has consumed nothing yet.")),
  ];
}
