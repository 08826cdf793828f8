// The filter box, which speaks the language of `rung trials --where`.

const COMPARISON =
  /^([^=!<>]+?)\s*(==?|!=|<=?|>=?)\s*(?:"([^"]*)"|'([^']*)'|([^=<>]+?))(?: and |\s*$)/;

function numberIn(text) {
  const special = new Map([
    ["nan", NaN],
    ["inf", Infinity],
    ["-inf", -Infinity],
  ]);
  return special.has(text) ? special.get(text) : Number.isNaN(+text) ? undefined : +text;
}

function holds(value, relation, text, number) {
  if (value === undefined) return false;
  const numeric = number !== undefined && typeof value === "number";
  const same = numeric ? value === number || Object.is(value, number) : exactText(value) === text;
  if (relation === "!=") return !same;
  if (relation[0] === "=") return same;
  const beyond = relation[0] === "<" ? value < number : value > number;
  return numeric && (beyond || (same && relation.endsWith("=")));
}

// Returns a test of a trial, or throws an Error that says what is wrong with the expression.
function parseFilter(expression, sweep) {
  const tests = [];
  for (let rest = expression.trim(); rest;) {
    const match = COMPARISON.exec(rest);
    if (!match) throw new Error("Write the filter as in: lr<0.01 and state=completed");
    const [whole, name, relation, doubleQuoted, singleQuoted, bare] = match;
    const text = doubleQuoted ?? singleQuoted ?? bare;
    const number = bare === undefined ? undefined : numberIn(bare);
    if (sweep.trials.length && sweep.trials.every((t) => sweep.lookUp(t, name) === undefined)) {
      throw new Error(`No trial has a parameter or metric “${name}”.`);
    }
    if (/[<>]/.test(relation) && number === undefined)
      throw new Error(`“${text}” is not a number.`);
    tests.push((trial) => holds(sweep.lookUp(trial, name), relation, text, number));
    rest = rest.slice(whole.length).trim();
  }
  return (trial) => tests.every((test) => test(trial));
}

function narrowFilter(comparisons) {
  location.hash = addressOf({
    where: [route().where, ...comparisons].filter(Boolean).join(" and "),
  });
}
