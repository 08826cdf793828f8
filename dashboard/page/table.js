// Every trial, sortable, a page at a time.

const PAGE_ROWS = 100;

// Missing values and NaN come last in either direction.
function compareValues(a, b, descending) {
  const lacks = (value) => value == null || Number.isNaN(value);
  if (lacks(a) || lacks(b)) return lacks(a) - lacks(b);
  if (typeof a !== "number" || typeof b !== "number") [a, b] = [exactText(a), exactText(b)];
  return (a < b ? -1 : a > b ? 1 : 0) * (descending ? -1 : 1);
}

function trialColumns(sweep) {
  const secondsOf = (trial) => trial.attempts.reduce((sum, a) => sum + sweep.secondsOf(a), 0);
  const values = (title, read, number) => ({
    title,
    read,
    number,
    cell: (t) => valueText(read(t)),
  });
  const [own, ...others] = sweep.metrics.map((name) =>
    values(name, (t) => t.metrics.get(name), true),
  );
  const marked = (t) => h("b", { class: t === sweep.best && "highlight" }, numberText(t.value));
  const columns = [
    { title: "trial", read: (trial) => trial.id, cell: (trial) => trialLink(trial.id) },
    { title: "state", read: (trial) => trial.state, cell: (trial) => stateBadge(trial.state) },
    { ...own, cell: marked },
    values("epochs", (trial) => trial.epochs, true),
    ...sweep.parameters.map(({ name, levels, numeric }) =>
      values(name, (trial) => trial.parameters.get(name), !levels || numeric),
    ),
    ...others,
    { title: "time", number: true, read: secondsOf, cell: (t) => durationText(secondsOf(t)) },
  ];
  if (sweep.trials.some((trial) => trial.error)) {
    columns.push({ title: "error", read: (t) => t.error || null, cell: (t) => errorText(t.error) });
  }
  return columns;
}

function tableView() {
  let latest, order;
  let page = 0;
  const [body, position] = [h("div", {}), muted()];
  const turn = (to) => {
    page = to;
    update(...latest);
  };
  const previous = h("button", { onclick: () => turn(page - 1) }, "Previous");
  const next = h("button", { onclick: () => turn(page + 1) }, "Next");

  function update(sweep, trials) {
    latest = [sweep, trials];
    order ??= { title: sweep.metric, descending: sweep.status.mode === "max" };
    const columns = trialColumns(sweep);
    const sorted = columns.find((column) => column.title === order.title) ?? columns[0];
    sorted.sort = order.descending ? "descending" : "ascending";
    for (const column of columns) {
      column.onSort = () => {
        order = { title: column.title, descending: column === sorted && !order.descending };
        turn(0);
      };
    }
    const rows = trials.toSorted((a, b) =>
      compareValues(sorted.read(a), sorted.read(b), order.descending),
    );
    const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
    page = Math.min(page, pages - 1);
    const shown = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS);
    fill(body, table(columns, shown), rows.length === 0 && nothing("No trials to show."));
    fill(position, counted(rows.length, "trial"), pages > 1 && `, page ${page + 1} of ${pages}`);
    previous.hidden = next.hidden = pages === 1;
    previous.disabled = page === 0;
    next.disabled = page === pages - 1;
  }

  return { elements: [card("Trials", [position, previous, next], body)], update };
}
