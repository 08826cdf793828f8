// Counts, times and names as the page writes them.

export const countText = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

// Long names tend to differ at their end, so it is the middle that goes.
export function shortened(text, most) {
  if (text.length <= most) return text;
  const head = Math.floor((most - 1) / 3);
  return `${text.slice(0, head)}…${text.slice(head + 1 - most)}`;
}

// Each text shortened. Those that would then look alike show where they differ instead.
export function shortenedApart(texts, most) {
  const alike = Map.groupBy(new Set(texts), (text) => shortened(text, most));
  return texts.map((text) => {
    const rivals = alike.get(shortened(text, most)).filter((other) => other !== text);
    if (rivals.length === 0) return shortened(text, most);
    let differs = 0;
    while (differs < text.length && rivals.every((other) => other[differs] === text[differs])) {
      differs++;
    }
    const from = Math.max(0, differs - Math.floor(most / 4));
    return `${from > 0 ? "…" : ""}${text.slice(from, from + most - 2)}…`;
  });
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
