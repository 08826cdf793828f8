// Counts, times and names as the page writes them.

export const countText = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

// The server's messages begin in lower case, and often with a path or a name, whose case matters.
export const sentence = (text) =>
  /^(an?|no|that|the|there|this|trial|added|excluded|set|stopped|took) /.test(text)
    ? capitalised(text)
    : text;

// Long names tend to differ at their end, so it is the middle that goes.
export function shortened(text, most) {
  if (text.length <= most) return text;
  const head = Math.floor((most - 1) / 3);
  return `${text.slice(0, head)}…${text.slice(head + 1 - most)}`;
}

// Each text shortened. Those that would then look alike lose the beginning that they share.
export function shortenedApart(texts, most) {
  const shown = new Map();
  for (const [short, alike] of Map.groupBy(new Set(texts), (text) => shortened(text, most))) {
    let shared = 0;
    while (alike.length > 1 && alike.every((text) => text[shared] === alike[0][shared])) shared++;
    const from = shared - Math.max(0, Math.floor((most - 1) / 3) - 2);
    const rests = alike.map((text) => `…${text.slice(from)}`);
    const apart = from > 1 ? shortenedApart(rests, most) : alike.map(() => short);
    for (const [index, text] of alike.entries()) shown.set(text, apart[index]);
  }
  return texts.map((text) => shown.get(text));
}

export function durationText(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${two((seconds / 60) % 60)}m`;
}

export function dateText(seconds, timeStyle = "medium") {
  return new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle });
}

export function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${unit}`;
}

// As a terminal would leave it, without colours: a progress bar shows only its last state.
export function logText(text) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: colours begin with an escape.
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split(/\r*\n/);
  return lines
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}
