const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} n */
export const rate = (n) => `${(n < 100 ? tenths : whole).format(n)}/s`;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${n === 1 ? noun : nouns(noun)}`;

/** @param {string} noun */
export const nouns = (noun) => `${noun.replace(/y$/, "ie")}s`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${tenths.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {number} millis */
export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** Local time, year first. @param {number} millis */
export const dateTime = (millis) => new Date(millis).toLocaleString("sv-SE");

/** AMQP counts a timestamp in seconds, but many clients write milliseconds or finer. @param {number} stamp */
export function timestamp(stamp) {
  const units = ["", "milliseconds", "microseconds", "nanoseconds"];
  // Read as seconds, 10¹¹ would be past the year 5000.
  const power = Math.max(
    0,
    [1e11, 1e14, 1e17, Infinity].findIndex((limit) => Math.abs(stamp) < limit),
  );
  return dateTime((1000 * stamp) / 1000 ** power) + (power > 0 ? ` (read as ${units[power]})` : "");
}

/** Marks the spaces at a name's ends, which a page would hide. @param {string} name */
export const visibleName = (name) => name.replace(/^\s+|\s+$/g, (spaces) => "␣".repeat(spaces.length));

/** @param {string} name */
export const exchangeName = (name) => visibleName(name) || "(default)";

/** @param {string} text @param {number} length */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
