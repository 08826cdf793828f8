#include "cli/export/table_program.h"

namespace rung::cli {

std::string_view table_imports() {
  return "import datetime\nimport json\nimport math\nimport re\n";
}

std::string_view table_preparation() {
  return R"python(NO_LABEL = ["", "NA", "N/A", "#N/A", "NaN", "NULL", "nan", *preprocessing["missing"]]
NO_VALUE = ["na", "n/a", "<NA>", "NAN", "-nan", "NaT", "null", "Null", "None", "none", "\\N", "?", "-"]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def number(text):
    """With a decimal point, and perhaps commas between thousands and a sign of currency or percent."""
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    bare = text.strip("$\u20ac\u00a3\u00a5% ").replace("-$", "-")
    return float(bare.replace(",", "") if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", bare) else bare)


def label(text):
    """A number has one spelling, so that 1 and 1.0 are one category."""
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) and abs(float(text)) < 1e15:
        return repr(float(text) + 0.0).removesuffix(".0")
    return text


def days(text, day_first):
    """Since 1970, by the clock as it is written."""
    day = r"(\d+|[a-z]+)([-/., ]+)(\d+|[a-z]+)(?:[-/., ]+(\d+))?"
    time = r"(?:[t, ]+(\d+):(\d+)(?::(\d+)(?:\.\d*)?)? *(am|pm)?[ a-z]*[-+:\d]*)?"
    parts = re.fullmatch(day + time, text.lower())
    if parts is None:
        raise ValueError(f"{text!r} is not a date")
    a, separator, b, c, hours, minutes, seconds, half = parts.groups()
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c or 1
    elif a.isalpha() or (b.isdigit() and "." not in separator and not day_first):
        year, month, day = c, a, b
    else:
        year, month, day = c, b, a
    year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
    month = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
    hours = int(hours or 0) if half is None else int(hours) % 12 + 12 * (half == "pm")
    whole = (datetime.date(year, month, int(day)) - datetime.date(1970, 1, 1)).days
    exact = whole + ((hours * 60 + int(minutes or 0)) * 60 + int(seconds or 0)) / 86400
    return torch.tensor(exact, dtype=torch.float32).item()


def raw_value(column, cell):
    """A number, a date's days or a category's index; NaN if it is missing or unknown."""
    text = "" if cell is None else str(cell).strip()
    if text in NO_LABEL or label(text) in NO_LABEL:
        return math.nan
    categories = preprocessing["categories"].get(column)
    if categories is not None:
        return categories.index(label(text)) if label(text) in categories else math.nan
    if text in NO_VALUE:
        return math.nan
    date = preprocessing["dates"].get(column)
    return days(text, date["day_first"]) if date else number(text)


def raw_values(rows):
    columns = preprocessing["columns"]
    if hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    if not hasattr(rows, "dtype") or rows.dtype == object:
        rows = [[row[name] for name in columns] if isinstance(row, dict) else row for row in rows]
        rows = [[raw_value(*pair) for pair in zip(columns, row, strict=True)] for row in rows]
    return torch.as_tensor(rows, dtype=torch.float64).reshape(-1, len(columns))


def features(index, column, raw):
    """The parts of the model's input that come from one column."""
    missing = raw.isnan()
    x = raw.masked_fill(missing, preprocessing["fill"][index])
    narrow = x.float().double()
    if column in preprocessing["categories"]:
        known = [x == i for i in range(len(preprocessing["categories"][column]))]
        missing = (x < 0) | (x >= len(known))
        yield from known
    else:
        limit = preprocessing["clip"] or math.inf
        yield ((x - preprocessing["mean"][index]) / preprocessing["std"][index]).clamp(-limit, limit)
    edges = preprocessing["edges"].get(column, [])
    for low, high in zip(edges, edges[1:]):
        yield ((narrow - low) / (high - low)).clamp(0, 1) - float(high <= preprocessing["fill"][index])
    for period in preprocessing["dates"].get(column, {}).get("cycles", []):
        for wave in (1, 2, 3):
            angle = narrow % period * (2 * math.pi * wave / period)
            yield from (angle.sin(), angle.cos())
    if column in preprocessing["flagged"]:
        yield missing


def prepare(rows):
    """The model's input for rows of the table: a DataFrame, dicts, or lists in the order of
    preprocessing["columns"]. An array of numbers must hold raw values already."""
    columns = zip(preprocessing["columns"], raw_values(rows).T)
    parts = [part for index, pair in enumerate(columns) for part in features(index, *pair)]
    return torch.stack([part.float() for part in parts], dim=1)
)python";
}

}  // namespace rung::cli
