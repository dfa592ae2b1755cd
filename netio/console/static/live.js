import { Refused } from "./api.js";
import { fill, h } from "./dom.js";
import { reason } from "./format.js";
import { notice } from "./widgets.js";

const changed = "changed";

/** Has everything that is live load again now. */
export const refresh = () => dispatchEvent(new Event(changed));

/** Redrawing would take away what the user is clicking, has tabbed to or has selected. @param {Element} element */
function isInUse(element) {
  const selection = getSelection();
  const holdsSelection = selection && !selection.isCollapsed && element.contains(selection.anchorNode);
  return holdsSelection || element.matches(":active") || element.querySelector(":focus-visible") !== null;
}

/**
 * An element that keeps itself up to date until the signal, while its tab is visible.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child} draw
 * @param {number} every milliseconds between loads; 0 to load only once and on a refresh
 */
export function live(signal, load, draw, every = 2000) {
  const element = h("div", "live loading");
  let timer = 0;
  let turn = 0;
  /** @param {boolean} asked by the user, rather than by the clock */
  const update = async (asked) => {
    clearTimeout(timer);
    const mine = ++turn;
    let goOn = every > 0;
    if (asked || !document.hidden) {
      /** @type {() => Child} */
      const content = await load().then((data) => () => draw(data), (error) => {
        const status = error instanceof Refused ? error.status : 0;
        goOn &&= status !== 403 && status !== 404; // asking again would only fill the list of refusals
        return () => notice(status === 403 || status === 404 ? "plain" : "bad", reason(error));
      });
      if (mine !== turn || signal.aborted) return;
      if (asked || !isInUse(element)) fill(element, content());
      element.classList.remove("loading");
    }
    if (goOn) timer = setTimeout(update, every, false);
  };
  addEventListener(changed, () => update(true), { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  update(true);
  return element;
}
