// Where answers come from: the server, or in a report the page itself.

import { capitalised } from "./text.js";

const PROBE_AFTER_MS = 2000;
const PROBE_TIMEOUT_MS = 6000;

// Null in the live page. In a report, everything that there is to ask.
export const embedded = JSON.parse(document.getElementById("answers").textContent);

export class Unreachable extends Error {}

// An answer may take long, so requests have no timeout. While one waits, a ping tests the server.
export const connection = {
  isLost: false,
  heard: undefined, // When the server last answered, in seconds since 1970.
  waiting: new AbortController(),

  lose() {
    this.isLost = true;
    this.waiting.abort();
    this.waiting = new AbortController();
  },

  async probe() {
    try {
      await fetch(apiAddress("ping"), { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
      this.isLost = false;
    } catch {
      this.lose();
    }
  },

  // Gives the response to `read`. Throws Unreachable, or an Error with the server's own words.
  async request(question, query, read) {
    if (this.isLost) throw new Unreachable("The dashboard is not answering.");
    const watch = setInterval(() => this.probe(), PROBE_AFTER_MS);
    let refusal;
    try {
      const response = await fetch(apiAddress(question, query), { signal: this.waiting.signal });
      this.heard = Date.now() / 1000;
      if (response.ok) return await read(response);
      refusal = await response.text();
    } catch {
      await (this.isLost || this.probe());
      throw this.isLost
        ? new Unreachable("The dashboard is not answering.")
        : new Error("The dashboard's answer was cut short.");
    } finally {
      clearInterval(watch);
    }
    throw new Error(capitalised(refusal));
  },
};

const token = new URLSearchParams(location.search).get("token");
export const apiAddress = (question, query) =>
  `api/${question}?${new URLSearchParams({ ...query, token })}`;

// Whether the page's data is live.
export const isCurrent = () => !embedded && !connection.isLost;

export async function ask(question, query = {}) {
  if (!embedded) return connection.request(question, query, (response) => response.json());
  if (question === "sweeps") return embedded.sweeps;
  const about = embedded.about[query.sweep]?.[question];
  const answer = question === "trial" ? about?.[query.trial] : about;
  if (!answer) throw new Error("This report holds no such sweep or trial.");
  return answer;
}

// As `ask`, but while the server is unreachable the answer is undefined.
export function askIfAble(question, query) {
  return ask(question, query).catch((error) => {
    if (!(error instanceof Unreachable)) throw error;
  });
}
