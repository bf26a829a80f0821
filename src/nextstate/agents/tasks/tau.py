"""The tasks of tau-bench and tau2, from their task and result files, in the task file's form."""

import ast
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from nextstate.core.errors import InputError, brief
from nextstate.core.files import not_utf8, read_bytes
from nextstate.core.jsonio import TOO_DEEP, dumps, too_deep
from nextstate.core.validation import validate

_CHANGE_NO_DATA = ("transfer_to_human_agents", "think", "calculate")
"""Both benchmarks compare only the database, which a learned world cannot tell these leave be."""
_BRIEFING = (
    'Help the customer whom the text below addresses as "you". They cannot be asked anything: the '
    "text has all that they know, and they confirm whatever it says that they want."
)


class _Part(BaseModel):
    """Other keys are passed over, as the benchmarks do."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Call(_Part):
    name: str = Field(validation_alias=AliasChoices("name", "func_name"))
    arguments: dict[str, Any] = Field(validation_alias=AliasChoices("arguments", "kwargs"))
    side: str = Field("assistant", validation_alias=AliasChoices("requestor", "env_type"))
    compare_args: list[str] | None = None
    assert_value: bool = True

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={dumps(v)}' for k, v in self.arguments.items())})"

    def whole(self) -> dict[str, Any]:
        return {"name": self.name, "arguments": self.arguments}

    def compared(self) -> dict[str, Any]:
        names = self.arguments if self.compare_args is None else self.compare_args
        return self.whole() | {"arguments": {k: v for k, v in self.arguments.items() if k in names}}


class _TauTask(_Part):
    instruction: str
    actions: list[_Call]
    outputs: list[str] = []


class _Info(_Part):
    task: _TauTask | None = None
    """A run that crashed does not have it."""


class _TauResult(_Part):
    task_id: str
    info: _Info


class _Instructions(_Part):
    reason_for_call: str
    task_instructions: str | None = None
    known_info: str | None = None
    unknown_info: str | None = None


class _Scenario(_Part):
    instructions: _Instructions | str
    persona: str | None = None


class _Data(_Part):
    agent_data: dict[str, Any] | None = None
    user_data: dict[str, Any] | None = None


class _Message(_Part):
    role: str
    content: str | None = None
    tool_calls: list[_Call] | None = None


class _Start(_Part):
    initialization_data: _Data | None = None
    initialization_actions: list[_Call] | None = None
    message_history: list[_Message] | None = None


class _Criteria(_Part):
    actions: list[_Call] | None = None
    env_assertions: list[_Call] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    reward_basis: list[Literal["DB", "ACTION", "COMMUNICATE", "ENV_ASSERTION", "NL_ASSERTION"]] = [
        "DB",
        "COMMUNICATE",
    ]


class _Tau2Task(_Part):
    id: str
    user_scenario: _Scenario
    ticket: str | None = None
    initial_state: _Start | None = None
    evaluation_criteria: _Criteria | None = None


def tau_tasks(value: Any, where: str) -> list[dict[str, Any]] | None:
    """The tasks of a parsed document, or None if it is from neither benchmark."""
    entries = value.get("tasks", [value]) if isinstance(value, dict) else value
    if not isinstance(entries, list):
        return None

    def have(*keys: str) -> bool:
        return any(isinstance(entry, dict) and entry.keys() >= {*keys} for entry in entries)

    placed = [(entry, f"{where}: entry {number}") for number, entry in enumerate(entries, 1)]
    if have("user_scenario"):
        return [_from_tau2(validate(_Tau2Task, *each)) for each in placed]
    if have("instruction", "actions"):
        return [_from_tau(str(n), validate(_TauTask, *each)) for n, each in enumerate(placed)]
    if have("task_id", "info", "reward"):
        results = [validate(_TauResult, *each) for each in placed]
        tasks = {result.task_id: result.info.task for result in results if result.info.task}
        if not tasks:
            raise InputError(f"{where}: none of these tau-bench results holds its task.")
        in_order = sorted(tasks, key=lambda number: (len(number), number))
        return [_from_tau(number, tasks[number]) for number in in_order]
    return None


def _from_tau(number: str, task: _TauTask) -> dict[str, Any]:
    """It is what tau2 calls a task with the default reward basis."""
    actions = [action for action in task.actions if action.name != "respond"]
    criteria = _Criteria(actions=actions, communicate_info=task.outputs)
    scenario = _Scenario(instructions=task.instruction)
    return _from_tau2(_Tau2Task(id=number, user_scenario=scenario, evaluation_criteria=criteria))


def _from_tau2(task: _Tau2Task) -> dict[str, Any]:
    start, criteria = task.initial_state or _Start(), task.evaluation_criteria or _Criteria()
    history, data = start.message_history or [], start.initialization_data or _Data()
    before = [*(start.initialization_actions or []), *_calls_in(history)]
    unchecked = _unchecked(criteria)
    if data.user_data:
        unchecked.append(f"The customer's own data starts as {brief(data.user_data, 200)}")
    unchecked += [f"The customer starts after {call}" for call in before if call.side == "user"]
    optional = {
        "setup": [call.whole() for call in before if call.side != "user"],
        "patch": data.agent_data,
        "unchecked": unchecked,
    }
    return (
        {"id": task.id}
        | _request(task, history)
        | _checks(criteria)
        | {key: value for key, value in optional.items() if value}
    )


def _calls_in(history: list[_Message]) -> list[_Call]:
    return [
        call.model_copy(update={"side": message.role})
        for message in history
        for call in message.tool_calls or []
    ]


def _request(task: _Tau2Task, history: list[_Message]) -> dict[str, Any]:
    """The customer for a model to play, and the goal for an agent that works without one."""
    given, speakers = task.user_scenario.instructions, {"user": "Customer", "assistant": "Agent"}
    if isinstance(given, str):
        given = _Instructions(reason_for_call=given)
    wants = _paragraphs(given.reason_for_call, given.task_instructions)
    unknown = given.unknown_info and f"What you do not know: {given.unknown_info}"
    lines = [
        f"{speakers[m.role]}: {m.content}" for m in history if m.content and m.role in speakers
    ]
    earlier = "\n".join(["The conversation so far:", *lines]) if lines else None
    facts = _paragraphs(given.known_info, unknown, earlier)
    customer = {"goal": wants, "facts": facts, "persona": task.user_scenario.persona}
    parts = (task.ticket, earlier) if task.ticket else (_BRIEFING, wants, facts)
    return {
        "goal": _paragraphs(*parts),
        "customer": {key: text for key, text in customer.items() if text} | {"optional": True},
    }


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text.strip() for text in texts if text and text.strip())


def _checks(criteria: _Criteria) -> dict[str, Any]:
    """Only what the reward basis names counts towards the reward."""
    basis = criteria.reward_basis
    actions = [action for action in criteria.actions or [] if action.side != "user"]
    if "ACTION" not in basis:
        actions = [action for action in actions if action.name not in _CHANGE_NO_DATA]
    checks: dict[str, Any] = {"solution": [action.whole() for action in actions]}
    if _compares_data(criteria):
        checks["ignore"] = list(_CHANGE_NO_DATA)
    else:
        checks["same_end"] = False
    if "ACTION" in basis and actions:
        checks["calls"] = [action.compared() for action in actions]
    if "COMMUNICATE" in basis and (says := list(filter(None, criteria.communicate_info or []))):
        checks |= {"says": says, "answer": "\n".join(says)}
    return checks


def _compares_data(criteria: _Criteria) -> bool:
    """With an empty list of actions nothing may change, but with none given anything may."""
    is_given = criteria.actions is not None or criteria.env_assertions is not None
    return "DB" in criteria.reward_basis and is_given


def _unchecked(criteria: _Criteria) -> list[str]:
    """These need tau2's own code, its judge, or a customer with tools."""
    basis, found = criteria.reward_basis, []
    if "DB" in basis or "ACTION" in basis:
        found += [f"The customer calls {a}" for a in criteria.actions or [] if a.side == "user"]
    if "ENV_ASSERTION" in basis:
        found += [f"{a} is {dumps(a.assert_value)}" for a in criteria.env_assertions or []]
    if "NL_ASSERTION" in basis:
        found += criteria.nl_assertions or []
    if not found and not _checks(criteria).keys() & {"ignore", "calls", "says"}:
        found.append("No criterion counts towards this task's reward, so any run passes.")
    return found


def read_python_tasks(path: Path) -> Any:
    """The list of tasks in one of tau-bench's modules, which is parsed and never run."""
    try:
        module = ast.parse(read_bytes(path), str(path))
        lists = [value for line in module.body if (value := _tasks_in(line, path))]
        if len(lists) != 1:
            raise InputError(
                f"{path}: expected one list of tau-bench tasks, such as `TASKS = [Task(...)]`, "
                f"and found {len(lists)}."
            )
        tasks = _literal(lists[0], path)
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: not valid Python: {error.msg}.") from None
    except UnicodeDecodeError as error:
        raise not_utf8(str(path), error) from None
    except (RecursionError, MemoryError):
        raise InputError(f"{path}: it is {TOO_DEEP}.") from None
    if too_deep(tasks):
        raise InputError(f"{path}: it is {TOO_DEEP}.")
    return tasks


def _tasks_in(line: ast.stmt, path: Path) -> ast.expr | None:
    """Any other statement might add to the list, and so is refused."""
    match line:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            return value if "tasks" in name.lower() else None
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
            return None
    raise _needs_running(line, path)


def _literal(node: ast.expr, path: Path) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item, path) for item in items]
        case ast.Dict(keys, values):
            names = [key and _literal(key, path) for key in keys]
            if all(isinstance(name, str) for name in names):
                return {n: _literal(item, path) for n, item in zip(names, values, strict=True)}
        case ast.Call(ast.Name("Task" | "Action" | "dict"), [], given):
            if all(each.arg for each in given):
                return {each.arg: _literal(each.value, path) for each in given}
    raise _needs_running(node, path)


def _needs_running(node: ast.expr | ast.stmt, path: Path) -> InputError:
    return InputError(
        f"{path}:{node.lineno}: {brief(ast.unparse(node))} is not a plain value. The module is "
        "read and never run, so write the value out, or save the tasks as JSON."
    )
