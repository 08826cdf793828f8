// Seeded sweeps in which it is known which parameters matter, and how often the page says so.

import { clearEffects } from "../../dashboard/page/effects.js";

// Each gives a loss from parameters between 0 and 1. `lr` has the most effect, and those that are
// not listed have none.
const LOSSES = {
  "best in the middle": [["lr"], (p) => 4 * (p.lr - 0.5) ** 2],
  "best at an end": [["lr"], (p) => p.lr],
  "a cliff": [["lr"], (p) => (p.lr > 0.8 ? 50 : 1 - p.lr)],
  "a strong and a weak": [["lr", "wd"], (p) => 4 * (p.lr - 0.5) ** 2 + 0.4 * p.wd],
  "a weak choice": [["lr", "optimizer"], (p) => p.lr + 0.25 * (p.optimizer === "sgd")],
  "only noise": [[], () => 0],
};

function seeded(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

function namedIn(loss, size, random) {
  const choice = (options) => options[Math.floor(random() * options.length)];
  const trials = Array.from({ length: size }, () => {
    const optimizer = choice(["sgd", "adam", "lion"]);
    const momentum = optimizer === "sgd" ? random() : undefined;
    const width = choice([64, 128, 256]);
    const config = { dropout: random(), width, optimizer, momentum, wd: random(), lr: random() };
    return { config, value: loss(config) + 0.2 * random() };
  }).sort((a, b) => a.value - b.value);
  const column = (name) => [name, trials.map(({ config }) => config[name])];
  const shares = clearEffects(Object.keys(trials[0].config).map(column), [...trials.keys()]);
  return [...shares].sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

// For each loss, the shares of `count` sweeps that name `lr` first, that name another first, and
// that name any parameter with no effect.
export function rates(size, count, seed = 0) {
  const random = seeded(1000 * seed + size);
  const entries = Object.entries(LOSSES).map(([title, [effective, loss]]) => {
    const sweeps = Array.from({ length: count }, () => namedIn(loss, size, random));
    const share = (holds) => sweeps.filter(holds).length / count;
    const isRight = ([first]) => first === "lr" && effective.length > 0;
    const right = share(isRight);
    const wrong = share((named) => named.length > 0 && !isRight(named));
    const idle = share((named) => named.some((name) => !effective.includes(name)));
    return [title, { right, wrong, idle }];
  });
  return Object.fromEntries(entries);
}
