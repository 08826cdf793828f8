// Numbers, times and names as the page writes them.

function numberText(value, digits = 4) {
  if (value === undefined) return "";
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";
  if (Number.isSafeInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  // An accuracy or a momentum just short of 1 is not 1.
  if (Math.abs(rounded) === 1) return numberText(value, digits + 1);
  const isExtreme = Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9;
  return isExtreme ? rounded.toExponential() : String(rounded);
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

// How many digits it takes to show where each of these values lies among the others.
function digitsFor(values, least = 4) {
  const [low, high] = extent(values);
  if (!(high > low)) return least;
  const shared = Math.floor(Math.log10(Math.max(-low, high) / (high - low)));
  return Math.min(17, Math.max(least, shared + 2));
}

// How many digits it takes for no two different ones among a few values to read the same.
function digitsToTellApart(values) {
  const numbers = new Set(values.filter(Number.isFinite));
  const readings = (digits) => new Set([...numbers].map((value) => numberText(value, digits)));
  let digits = 4;
  while (digits < 17 && readings(digits).size < numbers.size) digits++;
  return digits;
}

function meanText(mean, deviation) {
  return numberText(mean) + (deviation === undefined ? "" : ` ± ${numberText(deviation, 2)}`);
}

function exactText(value) {
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

const valueText = (value, digits) =>
  typeof value === "number" ? numberText(value, digits) : exactText(value);
const countText = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

// Long names tend to differ at their end, so it is the middle that goes.
function shortened(text, most) {
  if (text.length <= most) return text;
  const head = Math.floor((most - 1) / 3);
  return `${text.slice(0, head)}…${text.slice(head + 1 - most)}`;
}

// Each text shortened. Those that would then look alike show where they differ instead.
function shortenedApart(texts, most) {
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

function durationText(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${two((seconds / 60) % 60)}m`;
}

function dateText(seconds, timeStyle = "medium") {
  return new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle });
}

function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${unit}`;
}

// As a terminal would leave it, without colours: a progress bar shows only its last state.
function logText(text) {
  const lines = text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "").split(/\r*\n/);
  return lines
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}
