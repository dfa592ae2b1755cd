import { h } from "./dom.js";
import { count } from "./format.js";
import { input } from "./forms.js";
import { live, refresh } from "./live.js";
import { address, button, muted } from "./widgets.js";

const pageSize = 50; // PageSize in operations.go

/**
 * A list that the server searches and cuts into pages, so that its length costs the browser nothing.
 * @template Item
 * @param {Visit} visit
 * @param {string} section
 * @param {string} internal what "all" adds
 * @param {(wanted: Wanted) => Promise<Page<Item>>} load
 * @param {(items: Item[], searched: boolean) => Child} draw
 */
export function listing({ signal, query }, section, internal, load, draw) {
  const search = input("search", { type: "search", placeholder: `Search ${section}`, ariaLabel: `Search ${section}`, value: query.get("q") ?? "" });
  const all = input("all", { type: "checkbox", checked: query.get("all") === "true" });
  let skip = Math.max(parseInt(query.get("skip") ?? "") || 0, 0);
  let typing = 0;
  /** @param {number} to */
  const go = (to) => {
    if (signal.aborted) return;
    skip = Math.max(to, 0);
    history.replaceState(null, "", address(section, "", { q: search.value, all: String(all.checked), skip: String(skip) }));
    refresh();
  };
  search.oninput = all.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(go, 120, 0);
  };
  /** @param {Page<Item>} page */
  const pager = ({ items, total }) => h("footer", "pager",
    muted(`${items.length && count(skip + 1) + "–" + count(skip + items.length)} of ${count(total)}`),
    skip > 0 && button("Previous", () => go(skip - pageSize)),
    skip + pageSize < total && button("Next", () => go(skip + pageSize)));

  return h("section", "card",
    h("header", "toolbar", search, h("label", "check", all, internal)),
    live(signal, () => load({ containing: search.value.trim(), all: all.checked, skip }),
      (page) => [draw(page.items, search.value !== ""), page.total > 0 && pager(page)], 5000));
}
