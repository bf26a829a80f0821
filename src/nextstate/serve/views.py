"""What the server tells of its worlds, and of why a turn came out so and what it changed."""

from itertools import chain, pairwise

from rapidfuzz.distance import Indel, Postfix, Prefix

from nextstate.core.clipping import clip
from nextstate.core.jsonio import dumps
from nextstate.domains.screens import ScreenDomain
from nextstate.learn.wording import definitions_in_words, rule_in_words
from nextstate.serve.controls import controls_of
from nextstate.serve.schemas import Changes, FileChange, ShownEpisode, ShownTurn, WorldCard
from nextstate.serve.tables import record_changes
from nextstate.shell.filesystem import Entry, File
from nextstate.shell.text import from_bytes
from nextstate.shell.workspace import Workspace
from nextstate.sim.episode import Episode
from nextstate.sim.state import Copied
from nextstate.sim.unspoiled import TURN_ONLY
from nextstate.sources.learned.rules import Rule, ToolRules
from nextstate.sources.shell.changes import changes
from nextstate.worlds.world import World

MAX_FILES = 50
MAX_FILE_CHARS = 100_000
_CONTEXT_LINES, _MAX_DIFF_LINES, _MAX_ALIGNED_LINES, _MAX_LINE_CHARS = 2, 400, 20_000, 2000


def world_card(world: World) -> WorldCard:
    spec = world.spec
    recorded = (turn.action for example in spec.examples for turn in example.turns[:1])
    actions = chain(recorded, (example.action for example in spec.domain.demonstrations))
    usable = (a for a in actions if not spec.tools or spec.domain.call(a).name in spec.tools)
    return WorldCard(
        name=world.name,
        domain=world.domain,
        description=spec.context.description,
        tools=world.tools,
        instruction=spec.context.instruction,
        task=spec.context.task,
        faults=[fault.model_dump(exclude_unset=True) for fault in spec.faults],
        model=spec.model.name_in_use,
        examples=list({dumps(action): action for action in usable}.values())[:5],
    )


def shown_episode(stages: list[Episode]) -> ShownEpisode:
    """`stages` has the episode before the first turn to show, and after each."""
    now = stages[-1]
    return ShownEpisode(
        initial=now.initial.text,
        turns=[_shown_turn(*pair) for pair in pairwise(stages)],
        tools=now.tools,
        screen=controls_of(now.domain, now.true_screen),
        ended=now.end_reason is not None,
    )


def _shown_turn(before: Episode, after: Episode) -> ShownTurn:
    turn = after.turns[-1]
    is_screen = isinstance(after.spec.domain, ScreenDomain) and turn.source != "fault"
    return ShownTurn(
        **turn.model_dump(exclude={"meta"}),
        meta={key: value for key, value in turn.meta.items() if key not in TURN_ONLY},
        why=_why(after) if turn.source in ("learned", "recording") else None,
        changes=file_changes(before, after),
        records=record_changes(before, after),
        screen_diff=line_diff(before.true_screen, after.true_screen) if is_screen else None,
    )


def _why(episode: Episode) -> str | None:
    match episode.state.reason():
        case (Rule() as rule, ToolRules() as tool):
            said = rule_in_words(rule, tool, "If no other rule fits")
            terms = "; ".join(each.removesuffix(".") for each in definitions_in_words(tool))
            return f"A learned rule: {said}" + f" Here {terms}." * bool(terms)
        case Copied(action, is_adapted):
            call = clip(episode.spec.domain.render_briefly(action), 300)
            runs = [r.id for r in episode.spec.examples if any(t.action == action for t in r.turns)]
            where = f", in the run {runs[0]}" if len(runs) == 1 else ""
            return f"{'Adapted' if is_adapted else 'Copied'} from the logged action {call}{where}."
    return None


def file_changes(before: Episode, after: Episode) -> Changes:
    old, new = before.source_state(Workspace), after.source_state(Workspace)
    found, files = [*changes(old.machine.root, new.machine.root)] if old and new else [], []
    for change in found[:MAX_FILES]:
        texts = _text(change.before), _text(change.after)
        is_known = texts.count(None) == (change.kind in ("created", "deleted"))
        was, now = (text and clip(text, MAX_FILE_CHARS) for text in texts)
        diff = line_diff(texts[0] or "", texts[1] or "") if is_known else []
        path = from_bytes(change.path)
        files.append(FileChange(path=path, change=change.kind, before=was, after=now, diff=diff))
    return Changes(files=files, more=len(found) - len(files))


def _text(entry: Entry) -> str | None:
    if not isinstance(entry, File) or entry.data is None or "\0" in entry.data:
        return None
    return from_bytes(entry.data)


def line_diff(before: str, after: str) -> list[str]:
    """The changed lines among a few of their neighbours. Empty if no line changed."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    alike = Prefix.similarity(old, new) + Postfix.similarity(old, new)
    if min(len(old), len(new)) - alike > _MAX_ALIGNED_LINES:
        return ["  ⋯ too much has changed to compare"]
    rows: list[str] = []
    for edit in Indel.opcodes(old, new) if old != new else ():
        start, end = edit.src_start, edit.src_end
        new_start, new_end = edit.dest_start, edit.dest_end
        if edit.tag == "equal":
            same = [f"  {line}" for line in old[start:end]]
            head, tail = same[: _CONTEXT_LINES * bool(rows)], same[-_CONTEXT_LINES:]
            tail = [] if (end, new_end) == (len(old), len(new)) else tail
            rows += [*head, "  ⋯", *tail] if len(head) + len(tail) < len(same) else same
            continue
        added = len(rows)
        while added and rows[added - 1][0] == "+":  # what goes is shown before what comes
            added -= 1
        rows[added:added] = (f"- {line}" for line in old[start:end])
        rows += (f"+ {line}" for line in new[new_start:new_end])
    left = len(rows) - _MAX_DIFF_LINES
    shown = [clip(row, _MAX_LINE_CHARS) for row in rows[:_MAX_DIFF_LINES]]
    return shown + [f"  ⋯ {left:,} more lines"] * (left > 0)
