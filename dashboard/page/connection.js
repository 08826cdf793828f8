// Where answers come from: the server, or in a report the page itself.

import { sentence } from "./text.js";

const PROBE_AFTER_MS = 2000;
const PROBE_TIMEOUT_MS = 6000;

// Null in the live page. In a report, everything that there is to ask.
export const embedded = JSON.parse(document.getElementById("answers").textContent);

class Unreachable extends Error {}

// An answer may take long, so requests have no timeout. While one waits, a ping tests the server.
export const connection = {
  isLost: false,
  refusal: undefined, // The first error that the server gave during the latest update.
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
  async request(question, query, read, options = {}) {
    if (this.isLost) throw new Unreachable("The dashboard is not answering.");
    const watch = setInterval(() => this.probe(), PROBE_AFTER_MS);
    let refusal;
    try {
      const response = await fetch(apiAddress(question, query), {
        ...options,
        signal: this.waiting.signal,
      });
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
    throw new Error(sentence(refusal.trim()));
  },
};

const token = new URLSearchParams(location.search).get("token");
export const apiAddress = (question, query) =>
  `api/${question}?${new URLSearchParams({ ...query, token })}`;

// Whether the page's data is live.
export const isCurrent = () => !embedded && !connection.isLost && !connection.refusal;

export async function ask(question, query = {}) {
  if (!embedded) return connection.request(question, query, (response) => response.json());
  if (question === "sweeps") return embedded.sweeps;
  const about = embedded.about[query.sweep]?.[question];
  const answer = question === "trial" ? about?.[query.trial] : about;
  if (!answer) throw new Error("This report holds no such sweep or trial.");
  return answer;
}

// For a catch, where the page can go on with what it has. The banner then says what is wrong.
export function noteFailure(error) {
  if (!(error instanceof Unreachable)) connection.refusal ??= error.message;
}

// As `ask`, but if the server cannot answer, the answer is undefined.
export const askIfAble = (question, query) => ask(question, query).catch(noteFailure);

// Changes a sweep; see dashboard/posted_command.h. Gives {text, trials}.
export function post(action, sweep, command) {
  const options = { method: "POST", body: JSON.stringify(command) };
  return connection.request(action, { sweep: sweep.path }, (answer) => answer.json(), options);
}
