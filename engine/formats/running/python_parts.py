"""The fixed parts of the generated Python files. A file gets only those that it uses."""

from neuroloom.engine.formats.running.columns import NA_TEXTS
from neuroloom.engine.formats.running.python_source import format_literal

READERS = {
    "is_missing": f"""
def is_missing(value, declared):
    text = " ".join(str(value).split()).casefold()
    return text in MISSING or text in declared


MISSING = {format_literal(map(repr, NA_TEXTS), "{}")}
""",
    "numbers": '''
def numbers(values, decimal=".", unit="", missing=()):
    """From numbers, or from text as the training table wrote it, like $1,200.50, 40% or 13:30."""

    def number(value):
        if not isinstance(value, str):
            return float(value)
        text = value.strip().removeprefix(unit).removesuffix(unit).strip("$€£¥% ").lower()
        if text.startswith("("):  # An accountant's minus sign.
            return -number(text.strip("()"))
        if text in ("false", "true"):
            return float(text == "true")
        if ":" in text:
            return sum(float(part) / 60**place for place, part in enumerate(text.split(":")))
        whole, _, fraction = text.partition(decimal)
        first, *thousands = whole.split("," if decimal == "." else ".")
        if first.strip("-0") and all(len(group) == 3 for group in thousands):
            whole = first + "".join(thousands)
        return float(f"{whole}.{fraction}" if fraction else whole)

    return np.array([np.nan if is_missing(value, missing) else number(value) for value in values])
''',
    "dates": '''
def dates(values, day_first=None, day_zero=0, missing=()):
    """Days since 1970, from dates, numbers of days, or text like 2024-03-31, 20240331 or 31/3/2024 14:00."""

    def days(value):
        text = str(value).strip()
        if text.removeprefix("-").replace(".", "", 1).isdigit():
            if abs(float(text)) < 1e6:
                return float(text) - day_zero
            if float(text) >= 1e8:  # Unix time, in seconds or milliseconds.
                return float(text) / (86_400 if float(text) < 1e11 else 86_400e3)
            text = f"{text[:4]}-{text[4:6]}-{text[6:].removesuffix('.0')}"
        date, _, time = text.removesuffix("Z").replace("T", " ").partition(" ")
        parts = date.replace("/", "-").replace(".", "-").split("-")
        if len(parts) == 3 and len(parts[2]) == 4 and day_first is not None:
            parts = parts[::-1] if day_first else [parts[2], *parts[:2]]
        if len(parts[0]) != 4:
            raise ValueError(f"Write the date {value!r} like 2024-03-31.")
        date, time = ("-".join(part.zfill(2) for part in parts), time and time.zfill(5))
        return np.datetime64(f"{date} {time}".strip(), "us").astype(float) / 86_400e6

    return np.array([np.nan if is_missing(value, missing) else days(value) for value in values])
''',
    "classes": '''
def classes(values, spellings):
    """Each value's class, or None. Letter case, stray spaces and 1 against 1.0 make no difference."""

    def key(text):
        try:
            return str(float(text) + 0.0)
        except ValueError:
            return " ".join(text.split()).casefold()

    loose = {key(spelling): name for spelling, name in spellings.items()}

    def find(value):
        if value is None or (isinstance(value, float) and np.isnan(value)):
            return None
        return spellings.get(str(value), loose.get(key(str(value))))

    return [find(value) for value in values]
''',
    "one_of": """
def one_of(found, wanted):
    return np.array([name in wanted for name in found], float)
""",
    "named": """
def named(places, names):
    return [names[int(place)] for place in places]
""",
}

NUMPY_PARTS = {
    "sparse": '''
def sparse(rows, columns, edges):
    """A weight matrix from its edges alone."""
    matrix = np.zeros((rows, columns))
    for cell, weight in edges.items():
        matrix[cell] = weight
    return matrix
''',
    "join": """
def join(*parts):
    return np.hstack(parts)
""",
}

TORCH_PARTS = {
    "join": """
def join(*parts):
    return torch.cat(parts, dim=1)
""",
    "tensors": """
def tensors(*values):
    return map(torch.as_tensor, values)
""",
    "tensor": """
def tensor(values):
    return torch.tensor(values, dtype=torch.float64)
""",
    "linear": """
def linear(weights, biases):
    layer = nn.Linear(len(weights[0]), len(weights), dtype=torch.float64)
    layer.load_state_dict({"weight": tensor(weights), "bias": tensor(biases)})
    return layer
""",
    "sparse": '''
def sparse(rows, columns, edges):
    """A weight matrix from its edges alone, with None where there is no edge."""
    return [[edges.get((row, column)) for column in range(columns)] for row in range(rows)]
''',
    "partly_fixed": '''
def partly_fixed(weights, biases, frozen_weights, fixed_biases):
    """A linear layer whose absent edges stay absent and frozen values frozen, under any optimiser."""
    layer = linear([[weight or 0.0 for weight in row] for row in weights], biases)
    weight_learns = torch.tensor([[weight is not None for weight in row] for row in weights])
    for cell in frozen_weights:
        weight_learns[cell] = False
    bias_learns = torch.tensor([row not in fixed_biases for row in range(len(biases))])
    for name, learns in (("weight", weight_learns), ("bias", bias_learns)):
        nn.utils.parametrize.register_parametrization(layer, name, _Hold(getattr(layer, name), learns))
    return layer


class _Hold(nn.Module):
    def __init__(self, values, learns):
        super().__init__()
        self.register_buffer("values", values.detach().clone())
        self.register_buffer("learns", learns)

    def forward(self, trained):
        return torch.where(self.learns, trained, self.values)
''',
}
