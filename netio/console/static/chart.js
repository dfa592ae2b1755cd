import { fill, h, svg } from "./dom.js";
import { clock, short } from "./format.js";
import { card } from "./widgets.js";

/** @typedef {{label: string, color: string, of: (sample: Sample) => number}} Series */

const size = 1000; // of the drawing, which is stretched to fit

/** The least round number that is not below n, and halves well. @param {number} n */
function ceiling(n) {
  if (n <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= n) ?? 10);
}

/**
 * A chart over time, and what draws it anew. Its legend has the newest values, or those under the pointer.
 * @param {string} title
 * @param {Series[]} series
 * @returns {(samples: Sample[]) => HTMLElement}
 */
export function chart(title, series) {
  const [legend, levels, times, cursor] = [h("div", "legend"), h("div", "levels"), h("div", "times"), h("div", "cursor")];
  const drawing = svg("svg", { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", role: "img", "aria-label": title });
  const plot = h("div", "plot", drawing, cursor);
  const element = card(title, h("div", "chart", levels, plot, times), legend);

  /** @type {Sample[]} */
  let samples = [];
  let [start, length, pointer] = [0, 1, -1];
  /** @param {Sample} sample */
  const along = (sample) => (sample.at - start) / length;

  const point = () => {
    const under = pointer < 0 ? undefined : samples.find((sample) => along(sample) >= pointer);
    const shown = under ?? samples.at(-1);
    cursor.hidden = !under;
    if (under) {
      cursor.style.left = `${along(under) * 100}%`;
      fill(cursor, h("span", "", clock(under.at)));
    }
    fill(legend, series.map((s) => h("span", s.color, s.label, h("b", "", shown ? short(s.of(shown)) : "–"))));
  };
  plot.onpointermove = (event) => {
    pointer = (event.clientX - plot.getBoundingClientRect().left) / plot.clientWidth;
    point();
  };
  plot.onpointerleave = () => {
    pointer = -1;
    point();
  };

  return (latest) => {
    samples = latest;
    const end = samples.at(-1)?.at ?? Date.now();
    length = Math.max(end - (samples[0]?.at ?? end), 60_000);
    start = end - length;
    const top = ceiling(Math.max(0, ...series.flatMap((s) => samples.map(s.of))));
    const xs = samples.map((sample) => (along(sample) * size).toFixed(1));
    fill(drawing, [0, 0.5, 1].map((level) => svg("path", { class: "rule", d: `M0 ${level * size}H${size}` })),
      samples.length > 1 && series.map((s) => {
        const line = "M" + samples.map((sample, i) => `${xs[i]} ${(size - (s.of(sample) / top) * size).toFixed(1)}`).join("L");
        return svg("g", { class: s.color }, svg("path", { class: "area", d: `${line}V${size}H${xs[0]}Z` }), svg("path", { class: "line", d: line }));
      }));
    fill(levels, [top, top / 2, 0].map((level) => h("span", "", short(level))));
    fill(times, [start, start + length / 2, end].map((time) => h("span", "", clock(time))));
    point();
    return element;
  };
}
