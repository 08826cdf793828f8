// Which trial held which slot, and when.

const MOST_BARS = 2500;

function attemptKind(attempt, sweep) {
  if (attempt.id === sweep.best?.id) return "best";
  if (attempt.cause === null) return sweep.status.state === "running" ? "running" : "paused";
  if (["error", "crash", "timeout", "worker_lost"].includes(attempt.cause)) return "failed";
  if (attempt.cause !== "finished") return "paused";
  return attempt.fromEpoch > 0 ? "accent" : "faint";
}

const ATTEMPT_KINDS = {
  faint: "first start",
  accent: "continued",
  best: "best trial",
  running: "running",
  paused: "interrupted",
  failed: "failed",
};

function timelineView() {
  const chart = new Chart("Timeline of slots", 0);
  const [legend, note, usage] = [h("p", { class: "legend" }), muted(), h("div", {})];
  return {
    elements: [card("Timeline", note, chart.element, legend), card("Slots", [], usage)],
    update(sweep, trials) {
      const all = trials.flatMap((trial) => trial.attempts).sort((a, b) => a.started - b.started);
      const attempts = all.slice(-MOST_BARS);
      const bySlot = Map.groupBy(all, (attempt) => attempt.slot);
      const slots = [...bySlot.keys()].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
      const rows = new Map(slots.map((slot, row) => [slot, row]));
      const { unit, at } = timeScale(sweep);
      const kinds = Map.groupBy(attempts, (attempt) => attemptKind(attempt, sweep));
      const traces = [...kinds].map(([kind, some]) => ({
        type: "bar",
        orientation: "h",
        width: 0.7,
        y: some.map((attempt) => rows.get(attempt.slot)),
        base: some.map((attempt) => at(attempt.started)),
        x: some.map((attempt) => at(sweep.began + sweep.secondsOf(attempt))),
        customdata: some.map((attempt) => attempt.id),
        hovertext: some.map(
          (a) =>
            `<b>Trial ${a.id}</b>, from epoch ${a.fromEpoch}<br>${durationText(sweep.secondsOf(a))}, ${words(a.cause ?? "not ended")}`,
        ),
        hoverinfo: "text",
        marker: {
          color: colour(kind),
          line: { color: colour("card"), width: attempts.length > 150 * slots.length ? 0 : 1 },
        },
      }));

      const present = Object.entries(ATTEMPT_KINDS).filter(([kind]) => kinds.has(kind));
      fill(
        legend,
        present.map(([kind, text]) => dot(kind, text)),
      );
      fill(note, attempts.length < all.length && "The latest of ", counted(all.length, "attempt"));
      const busy = (slot) => bySlot.get(slot).reduce((sum, a) => sum + sweep.secondsOf(a), 0);
      const share = (slot) => Math.min(1, busy(slot) / (sweep.status.now - sweep.began) || 0);
      const columns = [
        { title: "slot", cell: (slot) => slot },
        { title: "attempts", number: true, cell: (slot) => countText(bySlot.get(slot).length) },
        { title: "busy for", number: true, cell: (slot) => durationText(busy(slot)) },
        {
          title: "share of the time",
          number: true,
          cell: (slot) => `${Math.round(100 * share(slot))}%`,
        },
      ];
      fill(usage, table(columns, slots));

      chart.height = 80 + slots.length * (slots.length > 24 ? 16 : slots.length > 6 ? 30 : 56);
      const names = { tickvals: [...rows.values()], ticktext: slots.map((slot) => label(slot)) };
      return chart.draw(traces, {
        barmode: "overlay",
        xaxis: axis(unit),
        yaxis: axis("", {
          ...names,
          range: [slots.length - 0.5, -0.5],
          showgrid: false,
          fixedrange: true,
          ticklabelstandoff: 8,
        }),
      });
    },
  };
}
