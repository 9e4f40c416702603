"""The fixed parts of the generated Python files. A file gets only those that it uses."""

from neuroloom.engine.compute.activations import LEAK, STEP_TIE
from neuroloom.engine.formats.columns import MISSING_MARKS
from neuroloom.engine.formats.python_source import literal
from neuroloom.engine.model import SHARE_FLOOR

READERS = {
    "is_missing": f"""
def is_missing(value):
    return value is None or str(value).strip().lower() in MISSING


MISSING = {literal(map(repr, MISSING_MARKS), "{}")}
""",
    "numbers": '''
def numbers(values, fill, decimal="."):
    """From numbers, or from text as the training table wrote it, like $1,200.50."""

    def number(value):
        if not isinstance(value, str):
            return float(value)
        whole, _, fraction = value.strip().strip("$€£¥% ").partition(decimal)
        first, *thousands = whole.split("," if decimal == "." else ".")
        if first.strip("-0") and all(len(group) == 3 for group in thousands):
            whole = first + "".join(thousands)
        return float(f"{whole}.{fraction}" if fraction else whole)

    return np.array([fill if is_missing(value) else number(value) for value in values])
''',
    "dates": '''
def dates(values, fill, day_first=None):
    """Days since 1970, from dates, numbers of days, or text like 2024-03-31 or 31/3/2024 14:00."""

    def days(value):
        try:
            return float(str(value))
        except ValueError:
            date, _, time = str(value).strip().replace("T", " ").partition(" ")
        parts = date.replace("/", "-").replace(".", "-").split("-")
        if len(parts) == 3 and len(parts[2]) == 4 and day_first is not None:
            parts = parts[::-1] if day_first else [parts[2], *parts[:2]]
        if len(parts[0]) != 4:
            raise ValueError(f"Write the date {value!r} like 2024-03-31.")
        date, time = ("-".join(part.zfill(2) for part in parts), time and time.zfill(5))
        return np.datetime64(f"{date} {time}".strip(), "us").astype(float) / 86_400e6

    return np.array([fill if is_missing(value) else days(value) for value in values])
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
}

NUMPY = {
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
    "step": f'''
def step(z):
    """A sum just below 0 counts as a tie and fires, so that 0.1 + 0.7 reaches 0.8."""
    return (z >= {-STEP_TIE}).astype(float)
''',
    "sigmoid": """
def sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))
""",
    "tanh": """
def tanh(z):
    return np.tanh(z)
""",
    "relu": """
def relu(z):
    return np.maximum(z, 0)
""",
    "leaky_relu": f"""
def leaky_relu(z):
    return np.maximum(z, {LEAK} * z)
""",
    "softmax": """
def softmax(z):
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
""",
    "share": f'''
def share(values):
    """Shares that add up to 1, and are equal where all values are 0."""
    values = values + {SHARE_FLOOR}
    return values / values.sum(axis=1, keepdims=True)
''',
}

TORCH = {
    "join": """
def join(*parts):
    return torch.cat(parts, dim=1)
""",
    "step": f'''
def step(z):
    """A sum just below 0 counts as a tie and fires. No gradient passes through."""
    return (z >= {-STEP_TIE}).to(z.dtype) + 0 * z
''',
    "leaky_relu": f"""
def leaky_relu(z):
    return nn.functional.leaky_relu(z, {LEAK})
""",
    "softmax": """
def softmax(z):
    return z.softmax(dim=1)
""",
    "share": NUMPY["share"],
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
