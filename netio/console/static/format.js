const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const short = (n) => compact.format(Math.round(n * 100) / 100);

/** @param {number} n */
export const rate = (n) => (n >= 100 || n === 0 ? count(n) : n.toFixed(1));

/** @param {number} n @param {string} noun one that takes an s */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis */
export function span(millis) {
  const seconds = Math.floor(millis / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  if (minutes > 0) return `${minutes} min`;
  return seconds > 0 ? `${seconds} s` : `${Math.round(millis)} ms`;
}

/** @param {number} time */
export function relative(time) {
  const ahead = time - Date.now();
  if (Math.abs(ahead) < 1000) return "now";
  return ahead > 0 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/** The local time as 2026-05-04 13:00:00.000. @param {number} time */
export function stamp(time) {
  return new Date(time - new Date(time).getTimezoneOffset() * 60000).toJSON()?.slice(0, -1).replace("T", " ") ?? String(time);
}

/** @param {number} time */
export const clock = (time) => stamp(time).slice(11, 19);

/** @template Item @param {Item[]} items @param {(item: Item) => number} of */
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** The usual dump of 16 bytes a line. @param {string} base64 */
export function hexDump(base64) {
  const lines = atob(base64).match(/[^]{1,16}/g) ?? [];
  return lines
    .map((line, i) => {
      const hex = [...line].map((c) => c.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
      return `${(i * 16).toString(16).padStart(6, "0")}  ${hex.padEnd(47)}  ${line.replace(/[^ -~]/g, ".")}`;
    })
    .join("\n");
}
