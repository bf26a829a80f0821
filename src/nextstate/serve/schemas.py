"""The bodies of requests and replies. A request holds plain values: never a path or a URL."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Trajectory
from nextstate.core.validation import Record
from nextstate.sim.faults import Fault


class _Request(Record):
    model_config = ConfigDict(strict=True)


class Steer(_Request):
    instruction: str | None = None
    faults: list[Fault] | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_unicode(cls, value: Any) -> Any:
        """JSON can hold half a surrogate pair, which no file or model can."""
        dumps(value).encode()
        return value

    def overrides(self) -> dict[str, Any]:
        return self.model_dump(include={"instruction", "faults"}, exclude_none=True)


class Start(Steer):
    world: str | None = Field(default=None, description="Optional where one world is served.")
    seed: int | None = None
    initial_state: str | None = None
    files: dict[str, str] | None = Field(default=None, description="Contents by simulated path.")
    data: dict[str, Any] | None = None
    task: str | None = None
    max_turns: int | None = Field(default=None, ge=1)
    task_id: str | None = Field(default=None, description="One of the served task file's.")
    trajectory: Trajectory | None = Field(default=None, description="One to go on from.")

    def settings(self) -> dict[str, Any]:
        """The keywords of `World.episode`."""
        return self.model_dump(exclude={"world", "task_id", "trajectory"}, exclude_none=True)


class Fork(Steer):
    turns: int | None = Field(default=None, ge=0, description="Keep only this many turns.")


class Peek(_Request):
    action: str | dict[str, Any] | list[Any]


class Act(Peek):
    idempotency_key: str | None = Field(
        default=None,
        min_length=1,
        max_length=255,
        description="A step sent again with the same key gets the first one's reply.",
    )


class Finish(_Request):
    answer: str | None = None


class Scored(BaseModel):
    reward: float
    guesses: list[str] = Field(description="What the reward rests on that is not known.")


class TaskCard(BaseModel):
    id: str
    goal: str
    world: str
    max_turns: int


class Created(BaseModel):
    id: str


class Started(Created):
    observation: str
    goal: str | None = Field(default=None, description="If it is an episode of a task.")


class Observed(BaseModel):
    observation: str
    is_error: bool | None
    source: str
    confidence: float | None
    structured: Any = None
    done: bool = False
    trimmed_turns: int = 0


class FileChange(BaseModel):
    path: str
    change: str = Field(description="created, deleted, modified or mode")
    before: str | None = Field(description="Null for a folder, and for binary or unknown content.")
    after: str | None
    diff: list[str] = Field(
        description="Changed lines among their neighbours, after +, - or a space."
    )


class RecordChange(BaseModel):
    path: str
    before: str | None = Field(description="As JSON. Null if there was nothing.")
    after: str | None


class Changes(BaseModel):
    files: list[FileChange]
    more: int


class ShownControl(BaseModel):
    """One element of a screen."""

    role: str
    name: str
    depth: int
    value: str | None
    checked: bool
    click: str | None = Field(description="The action that presses it.")
    type: list[str] | None = Field(description="The action that fills it, around a JSON string.")


class ShownTurn(Observed):
    action: Any
    meta: dict[str, Any]
    why: str | None
    changes: Changes
    records: list[RecordChange]
    screen_diff: list[str] | None


class ShownEpisode(BaseModel):
    initial: str
    turns: list[ShownTurn]
    tools: list[dict[str, Any]]
    screen: list[ShownControl] = Field(description="The present one, in a domain with screens.")
    ended: bool


class Row(BaseModel):
    cells: list[str]
    changed: bool


class ShownTable(BaseModel):
    tables: dict[str, int] = Field(description="Each table's number of rows.")
    name: str | None
    columns: list[str]
    rows: list[Row]
    more: int


class WorldCard(BaseModel):
    name: str
    domain: str
    description: str
    tools: list[dict[str, Any]]
    instruction: str
    task: str
    faults: list[dict[str, Any]]
    model: str | None
    examples: list[Any] = Field(description="A few actions to try.")


class Worlds(BaseModel):
    worlds: list[WorldCard]
    fault_kinds: list[str]


class Problem(BaseModel):
    type: str
    message: str


class Failure(BaseModel):
    error: Problem
