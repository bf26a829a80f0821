"""Rules in plain English. What has no wording here is shown as the expression itself."""

import ast
from collections.abc import Iterable, Mapping

from nextstate.sources.learned.language import parse
from nextstate.sources.learned.rules import Rule, ToolRules

_OPERATORS: dict[type, str] = {
    ast.Eq: "is",
    ast.NotEq: "is not",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.Lt: "is less than",
    ast.LtE: "is at most",
    ast.Gt: "is more than",
    ast.GtE: "is at least",
    ast.In: "is in",
    ast.NotIn: "is not in",
    ast.Add: "plus",
    ast.Sub: "minus",
    ast.Mult: "times",
    ast.Div: "divided by",
    ast.And: "and",
    ast.Or: "or",
}
_TIME_ORDER: dict[type, str] = {
    ast.Lt: "is before",
    ast.LtE: "is not after",
    ast.Gt: "is after",
    ast.GtE: "is not before",
}
_CALLS = {
    ("len", 1): "the length of {0}",
    ("sum", 1): "the sum of {0}",
    ("min", 1): "the least of {0}",
    ("max", 1): "the greatest of {0}",
    ("min", 2): "the lesser of {0} and {1}",
    ("max", 2): "the greater of {0} and {1}",
    ("abs", 1): "{0} without its sign",
    ("round", 1): "{0}, rounded",
    ("round", 2): "{0}, rounded to {1} places",
    ("fixed", 2): "{0} to {1} places",
    ("lower", 1): "{0} in lower case",
    ("upper", 1): "{0} in upper case",
    ("day", 1): "the day of {0}",
    ("first", 1): "the first of {0}",
    ("keys", 1): "the keys of {0}",
    ("column", 2): "each {1} in {0}",
    ("inside", 2): "the {1} of all {0}",
    ("any", 1): "any holds of ({0})",
    ("all", 1): "all hold of ({0})",
    ("given", 2): "{0} (by default {1})",
    ("like", 2): "{0} has the form {1}",
    ("join", 2): "{1}, joined by {0}",
    ("present", 1): "{0}, without what is missing",
    ("calculate", 1): "the value of the arithmetic in {0}",
    ("next_id", 2): "the next id after {0}",
    ("sort", 1): "{0}, sorted",
    ("sort", 2): "{0}, sorted by {1}",
    ("json", 1): "{0} as JSON",
    ("repr", 1): "{0} as Python prints it",
    ("yaml", 1): "{0} as YAML",
    **{(name, 1): "{0}" for name in ("str", "int", "float", "number", "time", "values")},
}
_SEARCHES = {"contains": "{}", "all_words": "every word of {}", "any_word": "any word of {}"}


def definitions_in_words(tool: ToolRules) -> list[str]:
    """A sentence for each name that a tool's rules use."""
    return [f"{name} is {_words(parse(source))}." for name, source in tool.let.items()]


def condition_in_words(condition: str, tool: ToolRules) -> str:
    return _words(_Lookups(tool.let).visit(parse(condition)))


def rule_in_words(rule: Rule, tool: ToolRules, last: str = "Otherwise") -> str:
    steps = [_statement(node) for source in rule.do for node in parse(source, "exec")]
    if rule.reply is None:
        steps = ["decline the call"]
    else:
        steps.append(f"{'fail with' if rule.error else 'reply with'} {_words(parse(rule.reply))}")
    if rule.when is not None:
        start = f"If {condition_in_words(rule.when, tool)}"
    else:
        start = "Always" if len(tool.rules) == 1 else last
    return f"{start}, {', then '.join(steps)}."


class _Lookups(ast.NodeTransformer):
    """Marks `absent` of a search, which is empty where a record would be missing."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("absent"), [ast.Name(name)]) if " for " in self._definitions.get(
                name, ""
            ):
                return ast.Call(ast.Name("empty"), node.args, [])
        return self.generic_visit(node)


def _statement(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)], value):
            return f"store {_words(value)} in place of {name}"
        case ast.Assign([target], value):
            return f"set {_words(target)} to {_words(value)}"
        case ast.AugAssign(target, ast.Add(), ast.List([value]) | value):
            return f"add {_words(value)} to {_words(target)}"
        case ast.AugAssign(target, ast.Sub(), ast.List([value]) | value):
            return f"take {_words(value)} out of {_words(target)}"
        case ast.Delete([target]):
            return f"delete {_words(target)}"
        case ast.If(test, body):
            return f"{_listed(map(_statement, body))} if {_words(test)}"
        case ast.For(target, items, body):
            return f"for each {_words(target)} of {_words(items)}, {_listed(map(_statement, body))}"
    return _code(node)


def _words(node: ast.expr) -> str:
    match node:
        case ast.Constant(None):
            return "nothing"
        case ast.Constant(str(text)):
            return f'"{text}"'
        case ast.Constant() | ast.Name() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.unparse(node)
        case ast.Attribute(above, name) | ast.Subscript(above, ast.Constant(str(name))):
            return _field(above, name)
        case ast.Subscript(above, key):
            return _subscript(above, key) or _code(node)
        case ast.Call(ast.Name(name)):
            return _call(name, node) or _code(node)
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("absent" | "empty" as name), [value])):
            return _absence(name, value, False)
        case ast.UnaryOp(ast.Not(), value):
            return f"it is not so that {_grouped(value)}"
        case ast.UnaryOp(ast.USub(), value):
            return f"minus {_grouped(value)}"
        case ast.BoolOp(ast.Or(), [ast.Call(ast.Name("absent"), [value]), test]) if ast.unparse(
            value
        ).startswith("args") and ast.unparse(value) in ast.unparse(test):
            return f"{_words(test)}, if one is given"
        case ast.BoolOp(op, parts):
            return f" {_OPERATORS[type(op)]} ".join(map(_grouped, parts))
        case ast.Compare(left, [op], [right]):
            is_time = ast.unparse(left).startswith(("time(", "day("))
            verb = (_OPERATORS | _TIME_ORDER if is_time else _OPERATORS)[type(op)]
            return f"{_grouped(left)} {verb} {_grouped(right)}"
        case ast.BinOp(_, ast.Add()) if any(map(_is_text, _terms(node))):
            slots = (t.value if _is_text(t) else f"<{_words(t)}>" for t in _terms(node))  # type: ignore[attr-defined]
            return f'"{"".join(slots)}"'
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return f"{_grouped(left)} {_OPERATORS[type(op)]} {_grouped(right)}"
        case ast.IfExp(test, body, other):
            return f"{_grouped(body)} if {_words(test)}, and otherwise {_grouped(other)}"
        case ast.List(items):
            return f"[{', '.join(map(_words, items))}]"
        case ast.Dict():
            return _record(node)
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
            name = _words(loop.target)
            where = f" where {' and '.join(map(_words, loop.ifs))}" if loop.ifs else ""
            each = f"each {name} of {_words(loop.iter)}{where}"
            return each if _words(item) == name else f"a list with, for {each}, {_grouped(item)}"
    return _code(node)


def _field(above: ast.expr, name: str) -> str:
    match above:
        case ast.Name("db"):
            return name
        case ast.Name("args"):
            return f"the given {name}"
        case ast.Name(record):
            return f"{record}'s {name}"
    return f"the {name} of {_words(above)}"


def _subscript(above: ast.expr, key: ast.expr) -> str | None:
    match key:
        case ast.Slice(None, ast.expr() as count, None):
            return f"{_words(above)}, keeping the first {_words(count)}"
        case ast.Slice(None, None, ast.UnaryOp(ast.USub(), ast.Constant(1))):
            return f"{_words(above)}, last first"
        case ast.Slice() | ast.Tuple():
            tests = []
            for part in key.elts if isinstance(key, ast.Tuple) else [key]:
                match part:
                    case ast.Slice(ast.Constant(str(name)), ast.expr() as value, None):
                        tests.append(f"{name} is {_words(value)}")
                    case _:
                        return None
            return f"the record in {_words(above)} whose {_listed(tests)}"
        case ast.UnaryOp(ast.USub(), ast.Constant(1)):
            return f"the last of {_words(above)}"
        case ast.Constant(int(number)):
            return f"item {number + 1} of {_words(above)}"
    is_table = isinstance(above, ast.Attribute) and ast.unparse(above.value) == "db"
    return f"the {'record' if is_table else 'entry'} for {_words(key)} in {_words(above)}"


def _call(name: str, node: ast.Call) -> str | None:
    parts = list(map(_words, node.args))
    if name in ("absent", "empty") and len(parts) == 1:
        return _absence(name, node.args[0], True)
    if name in _SEARCHES and len(parts) > 1:
        return f"{_SEARCHES[name].format(parts[0])} is found in {_listed(parts[1:], 'or')}"
    if name == "free_id" and len(parts) > 1:
        return f"an id like {parts[1]} that is not among {parts[0]}"
    if name == "sort" and node.keywords:
        if ast.unparse(node.keywords[0]) != "reverse=True" or len(node.keywords) > 1:
            return None
        return f"{_call(name, ast.Call(node.func, node.args, []))}, highest first"
    if (template := _CALLS.get((name, len(parts)))) is None:
        return None
    if name in ("column", "inside", "sort"):
        parts[1:] = [part.strip('"') for part in parts[1:]]
    return template.format(*parts)


def _absence(function: str, value: ast.expr, is_absent: bool) -> str:
    words = _words(value)
    if function == "empty":
        return f"{words} is {'empty' if is_absent else 'not empty'}"
    if words.startswith("the given "):
        return f"{'no ' * is_absent}{words.removeprefix('the given ')} is given"
    return f"{words} {'does not exist' if is_absent else 'exists'}"


def _record(node: ast.Dict) -> str:
    bases, fields = [], []
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            bases.append(_words(value))
        else:
            name = str(key.value) if isinstance(key, ast.Constant) else _words(key)
            short = {f"the given {name}": "as given", name: "as above"}.get(_words(value))
            fields.append(f"{name} {short or f'set to {_grouped(value)}'}")
    start = _listed(bases) or "a record"
    return f"{start} with {_listed(fields)}" if fields else _listed(bases) or "an empty record"


def _terms(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [*_terms(node.left), node.right]
    return [node]


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _grouped(node: ast.expr) -> str:
    """In brackets, where the words of a part would run into those around it."""
    is_compound = isinstance(node, ast.BoolOp | ast.IfExp | ast.ListComp | ast.Dict) or (
        isinstance(node, ast.BinOp) and not any(map(_is_text, _terms(node)))
    )
    return f"({_words(node)})" if is_compound else _words(node)


def _listed(parts: Iterable[str], word: str = "and") -> str:
    *others, last = list(parts) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last


def _code(node: ast.AST) -> str:
    return f"`{ast.unparse(node)}`"
