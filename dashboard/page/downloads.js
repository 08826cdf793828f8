// A result's weights to take away, and the Python that loads them.

import { route } from "./address.js";
import { apiAddress, ask, connection, embedded } from "./connection.js";
import { fill, h, warning } from "./elements.js";
import { mayTrainOn } from "./sweep.js";
import { bytesText } from "./text.js";

const FORM_NAMES = {
  weights: "Download weights",
  onnx: "ONNX",
  folder: "Whole folder",
};

// The page fetches the file itself. Left to the browser, a refusal would go unexplained.
function fetchFile(form, query, onProgress) {
  return connection.request(form, query, async ({ headers, body }) => {
    let bytes = 0;
    const transform = (block, stream) => {
      bytes += block.length;
      onProgress(bytes, Number(headers.get("Content-Length")));
      stream.enqueue(block);
    };
    const type = { headers: { "Content-Type": headers.get("Content-Type") } };
    return {
      blob: await new Response(body.pipeThrough(new TransformStream({ transform })), type).blob(),
      name: /filename="(.*)"/.exec(headers.get("Content-Disposition"))[1],
      trial: headers.get("Rung-Trial"),
      epoch: headers.get("Rung-Epoch"),
    };
  });
}

// Links that download, and a line that says how the latest went.
export class Downloads {
  constructor(onSaved) {
    this.outcome = h("p", { class: "outcome muted", role: "status" });
    this.onSaved = onSaved;
  }

  link(form, query, text, style) {
    const onclick = (event) => {
      event.preventDefault();
      // This very click may have applied a filter, which the page has yet to show.
      this.save(form, "where" in query ? { ...query, where: route().where ?? "" } : query);
    };
    const key = `${form} ${query.epoch ?? "best"}`;
    return h("a", { href: apiAddress(form, query), onclick, class: style, "data-key": key }, text);
  }

  async save(form, query) {
    const say = (text) => fill(this.outcome, text);
    say("Preparing…");
    try {
      const progress = (bytes, all) => say(`${bytesText(bytes)} of ${bytesText(all)}…`);
      const file = await fetchFile(form, query, progress);
      const href = URL.createObjectURL(file.blob);
      h("a", { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      await this.onSaved(form, query, file);
      say(`Saved ${file.name}`);
    } catch (error) {
      say(h("span", { class: "error" }, `The download failed. ${error.message}`));
    }
  }
}

async function copyText(box, button) {
  try {
    await navigator.clipboard.writeText(box.textContent);
  } catch {
    // A notebook's frame is denied the clipboard, but may copy what is selected.
    getSelection().selectAllChildren(box);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function whyNoWeights(sweep, { trial, epoch }, offer) {
  if (offer.output) {
    return `No weights are known to be those of ${sweep.place(epoch, trial)}. What the script wrote is in ${offer.output}.`;
  }
  return trial.state === "running"
    ? `No weights of ${sweep.place(epoch, trial)} have been saved so far.`
    : "No weights were kept: the trial saved none, or they were pruned.";
}

export class WeightsOffer {
  constructor() {
    this.downloads = new Downloads((...saved) => this.holdProgram(...saved));
    [this.links, this.caption] = [h("div", {}), h("h3", {})];
    this.code = h("pre", { class: "code", tabindex: 0 });
    const copy = h("button", { onclick: () => copyText(this.code, copy) }, "Copy");
    this.program = h("div", {}, h("div", { class: "row" }, this.caption, copy), this.code);
    this.promise = h(
      "p",
      { class: "muted" },
      "Better weights may come, so the Python that loads a download appears with it.",
    );
    this.element = h(
      "div",
      { class: "offer" },
      this.links,
      this.downloads.outcome,
      this.promise,
      this.program,
    );
  }

  // Once weights are saved, the program stays the one for that file, though better ones may come.
  async holdProgram(form, { sweep }, { name, trial, epoch }) {
    if (form !== "weights") return;
    const code = await ask("program", { sweep, trial, epoch }).catch(() => undefined);
    this.held = code && { caption: `Python that loads ${name}`, code };
    this.showProgram(this.held);
  }

  showProgram(program) {
    this.program.hidden = !program;
    this.promise.hidden ||= Boolean(program);
    fill(this.caption, program?.caption);
    fill(this.code, program?.code);
  }

  // `choice` is {where} or {trial}. The server resolves it anew at each click.
  show(sweep, choice, { results: [result], offer }) {
    const query = { sweep: sweep.path, ...choice };
    if (JSON.stringify(query) !== this.subject) {
      [this.subject, this.held] = [JSON.stringify(query), undefined];
      fill(this.downloads.outcome);
    }
    this.element.hidden = !result;
    if (!result) return;
    const isEmpty = offer?.forms.length === 0;
    const link = (form, index) =>
      this.downloads.link(form, query, FORM_NAMES[form], index === 0 ? "button main" : "button");
    const others = offer && offer.file_count - offer.files.length;
    fill(
      this.links,
      isEmpty && h("p", { class: "muted" }, whyNoWeights(sweep, result, offer)),
      offer &&
        !isEmpty && [
          !embedded && h("div", { class: "buttons" }, offer.forms.map(link)),
          (embedded || !offer.files.includes("weights.pt")) &&
            h(
              "p",
              { class: "muted" },
              `In ${offer.folder}: `,
              offer.files.join(", "),
              others > 0 && ` and ${others} more`,
            ),
          offer.no_code && warning(offer.no_code),
        ],
    );
    // The Python names a file, and one that is copied before the download could name another.
    const mayImprove =
      sweep.status.state === "running" && ("where" in choice || mayTrainOn(result.trial));
    const waits = mayImprove && !embedded && Boolean(offer?.code);
    this.promise.hidden = !waits;
    this.showProgram(this.held ?? (isEmpty || waits ? undefined : programFor(result, offer)));
  }
}

function programFor({ trial }, offer) {
  if (offer?.code) {
    const caption = embedded
      ? "Python, to run in the sweep's folder"
      : "Python that loads the download";
    return { caption, code: offer.code };
  }
  const out = !offer || offer.forms.includes("weights") ? "model.pt --code" : "model/";
  return { caption: "On the command line", code: `rung best DIR --trial ${trial.id} --out ${out}` };
}
