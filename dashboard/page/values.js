// Metrics and parameters: how the page writes and orders their values.

export function numberText(value, digits = 4) {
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

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

// How many digits it takes to show where each of these values lies among the others.
export function digitsFor(values, least = 4) {
  const [low, high] = extent(values);
  if (!(high > low)) return least;
  const shared = Math.floor(Math.log10(Math.max(-low, high) / (high - low)));
  return Math.min(17, Math.max(least, shared + 2));
}

// How many digits it takes for no two different ones among a few values to read the same.
export function digitsToTellApart(values) {
  const numbers = new Set(values.filter(Number.isFinite));
  const readings = (digits) => new Set([...numbers].map((value) => numberText(value, digits)));
  let digits = 4;
  while (digits < 17 && readings(digits).size < numbers.size) digits++;
  return digits;
}

// The mean has enough digits to show a difference as small as the deviation.
export function meanText(mean, deviation, digits = 4) {
  if (deviation === undefined) return numberText(mean, digits);
  const fine = Math.min(8, digitsFor([mean, mean + deviation]));
  return `${numberText(mean, Math.max(digits, fine))} ± ${numberText(deviation, 2)}`;
}

export function exactText(value) {
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

export const valueText = (value, digits) =>
  typeof value === "number" ? numberText(value, digits) : exactText(value);

// Missing values and NaN come last in either direction, and numbers go before text.
export function compareValues(a, b, descending) {
  const lacks = (value) => value == null || Number.isNaN(value);
  if (lacks(a) || lacks(b)) return lacks(a) - lacks(b);
  const key = (value) => (typeof value === "number" ? [0, value] : [1, exactText(value)]);
  const [[kindA, x], [kindB, y]] = [key(a), key(b)];
  return (kindA - kindB || (x < y ? -1 : x > y ? 1 : 0)) * (descending ? -1 : 1);
}
