import { call, Refused, signIn, signOut } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { reason } from "./format.js";
import { field, form, input } from "./forms.js";
import { live } from "./live.js";
import { actorsPage } from "./pages/actors.js";
import { alertsPage, troubles } from "./pages/alerts.js";
import { clusterPage } from "./pages/cluster.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { groupPage, groupsPage } from "./pages/groups.js";
import { messagePage } from "./pages/message.js";
import { messagesPage } from "./pages/messages.js";
import { overviewPage } from "./pages/overview.js";
import { pendingPage } from "./pages/pending.js";
import { topicPage, topicsPage } from "./pages/topics.js";
import { address, button, notice } from "./widgets.js";

/** @typedef {(visit: Visit) => Child} View */

/** @type {{id: import("./dom.js").IconName, title: string, page: View, named?: View}[]} */
const sections = [
  { id: "overview", title: "Overview", page: overviewPage },
  { id: "topics", title: "Topics", page: topicsPage, named: topicPage },
  { id: "groups", title: "Groups", page: groupsPage, named: groupPage },
  { id: "messages", title: "Messages", page: messagesPage, named: messagePage },
  { id: "pending", title: "Pending", page: pendingPage },
  { id: "dead-letters", title: "Dead letters", page: deadLettersPage },
  { id: "cluster", title: "Cluster", page: clusterPage },
  { id: "actors", title: "Actors", page: actorsPage },
  { id: "alerts", title: "Alerts", page: alertsPage },
];

const brand = () => h("div", "brand", h("img", { src: "logo.svg", alt: "" }), "Apogee");

/** A name may have been typed as it is, like %DLQ%billing. @param {string} text */
function decodeName(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {Session} session */
function showConsole(session) {
  const main = h("main");
  const links = sections.map(({ id, title }) => h("a", { href: address(id) }, icon(id), title));
  const firing = () => call("status", {}).then(troubles, (error) => (error.status === 403 ? Promise.reject(error) : []));
  links.at(-1)?.append(live(new AbortController().signal, firing, (all) => all.length > 0 && h("span", "count", all.length), 5000));
  fill(document.body,
    h("aside", "sidebar", brand(), h("nav", "", links),
      h("footer", "", h("strong", "", session.broker), session.address, session.user !== "" && button(`Sign out ${session.user}`, signOut))),
    main);

  let visit = new AbortController();
  const open = () => {
    visit.abort();
    visit = new AbortController();
    const [, id, escaped, query] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? ["", "", "", ""];
    const section = sections.find((each) => each.id === id) ?? sections[0];
    const name = decodeName(escaped);
    links.forEach((each, i) => (each.ariaCurrent = sections[i] === section ? "page" : null));
    document.title = `${name || section.title} · Apogee`;
    document.querySelector("dialog")?.close();
    fill(main, ((name && section.named) || section.page)({ name, query: new URLSearchParams(query), signal: visit.signal, session }));
    scrollTo(0, 0);
  };
  addEventListener("hashchange", open);
  open();
}

function showSignIn() {
  const user = input("user", { required: true, autocomplete: "username" });
  const password = input("password", { required: true, type: "password", autocomplete: "current-password" });
  const fields = [field("User", user), field("Password", password)];
  fill(document.body, h("main", "sign-in card", brand(),
    !isSecureContext && notice("warn", "This connection is not encrypted. Use https:// on a network that others can read."),
    form(fields, "Sign in", () => signIn(user.value.trim(), password.value).then(start))));
  user.focus();
}

function start() {
  return call("session", {}).then(showConsole, (error) => {
    if (error instanceof Refused && error.status === 401) showSignIn();
    else fill(document.body, h("main", "sign-in card", brand(), notice("bad", reason(error))));
  });
}

start();
