"""Running the tree: lists, pipelines, compound commands and functions."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from nextstate.shell import conditions, expansion, globs, programs, redirects
from nextstate.shell import syntax as ast
from nextstate.shell.builtins import BUILTINS
from nextstate.shell.context import Abort, Break, Continue, Return, Shell
from nextstate.shell.declarations import assign, declare, exported_for_now
from nextstate.shell.parser import DECLARATIONS, Parser
from nextstate.shell.signals import UnsupportedError
from nextstate.shell.streams import Pipe, ReaderGoneError, Stream

_PIPE_SLACK = 2000
"""Lines that a writer gets into a pipe beyond those that `head` wants, before SIGPIPE."""


class Interpreter:
    def source(self, shell: Shell, text: str) -> int:
        status = 0
        try:
            for block in Parser(text).lines():
                status = self.block(shell, block)
        except ast.ParseError:
            raise UnsupportedError from None
        return status

    def block(self, shell: Shell, block: ast.Block) -> int:
        status = 0
        for chain in block:
            status = self.chain(shell, chain, self.pipeline)
        return status

    def chain(
        self, shell: Shell, chain: ast.Chain, run: Callable[[Shell, ast.Pipeline], int]
    ) -> int:
        if chain.background:
            raise UnsupportedError
        for index, (operator, pipeline) in enumerate(chain.links):
            if operator and (shell.status == 0) != (operator == "&&"):
                continue
            is_tested = pipeline.negated or index < len(chain.links) - 1
            shell.conditions += is_tested
            try:
                shell.status = run(shell, pipeline)
            finally:
                shell.conditions -= is_tested
            if shell.status and "errexit" in shell.options and not is_tested:
                last = pipeline.commands[-1]
                is_leaf = isinstance(last, ast.Simple | ast.Test | ast.Calculation)
                is_apart = len(pipeline.commands) > 1 or (type(last) is ast.Group and last.subshell)
                if not shell.conditions and (is_leaf or is_apart):
                    raise Abort(shell.status)
        return shell.status

    def pipeline(self, shell: Shell, pipeline: ast.Pipeline) -> int:
        commands = pipeline.commands
        statuses = (
            self._stages(shell, commands) if commands[1:] else [self._run(commands[0], shell)]
        )
        shell.variables.set("PIPESTATUS", dict(enumerate(map(str, statuses))))
        failures = [status for status in statuses if status and "pipefail" in shell.options]
        status = (failures or statuses)[-1]
        return int(not status) if pipeline.negated else status

    def _stages(self, shell: Shell, commands: list[ast.Command]) -> list[int]:
        """Stages run one after another, each reading all that the one before wrote."""
        statuses: list[int] = []
        stdin = shell.streams[0]
        for command, reader in zip(commands, [*commands[1:], None], strict=True):
            pipe = Pipe(_lines_wanted(reader))
            streams: dict[int, Stream] = {0: stdin} if reader is None else {0: stdin, 1: pipe}
            shell.own_input = stdin if statuses and isinstance(command, ast.Simple) else None
            try:
                statuses.append(shell.subshell(partial(self._run, command), streams))
            except ReaderGoneError as gone:
                if gone.args[0] is not pipe:
                    raise
                statuses.append(141)
            stdin = pipe.reader()
        return statuses

    def _run(self, command: ast.Command, shell: Shell) -> int:
        shell.budget.step()
        match command:
            case ast.Simple():
                return self._simple(shell, command)
            case ast.Redirected(inner, opened):
                return _redirected(shell, opened, lambda: self._run(inner, shell))
            case ast.Group(body, subshell=True):
                return shell.subshell(lambda child: self.block(child, body))
            case ast.Group(body):
                return self.block(shell, body)
            case ast.If(branches, otherwise):
                chosen = (body for test, body in branches if self._succeeds(shell, test))
                return self.block(shell, next(chosen, otherwise))
            case ast.While() | ast.For() | ast.CountingFor():
                return self._loop(shell, command)
            case ast.Case():
                return self.block(shell, _chosen_arm(shell, command))
            case ast.Function(name, definition):
                shell.functions[name] = definition
                return 0
            case ast.Calculation(expression):
                try:
                    return int(not expansion.calculate(shell, expression))
                except Abort:
                    raise UnsupportedError from None
            case ast.Test():
                return int(not conditions.holds(shell, command))

    def _succeeds(self, shell: Shell, condition: ast.Block) -> bool:
        shell.conditions += 1
        try:
            return self.block(shell, condition) == 0
        finally:
            shell.conditions -= 1

    def _loop(self, shell: Shell, loop: ast.While | ast.For | ast.CountingFor) -> int:
        status = 0
        shell.loops += 1
        try:
            for _ in self._rounds(shell, loop):
                try:
                    status = self.block(shell, loop.body)
                except (Break, Continue) as jump:
                    status = 0
                    if jump.value > 1:
                        raise type(jump)(jump.value - 1) from None
                    if isinstance(jump, Break):
                        break
        finally:
            shell.loops -= 1
        return status

    def _rounds(self, shell: Shell, loop: ast.While | ast.For | ast.CountingFor) -> Iterator[None]:
        if isinstance(loop, ast.While):
            try:
                while self._succeeds(shell, loop.condition) != loop.until:
                    yield
            except (Break, Continue):
                raise UnsupportedError from None  # it was in the condition, not in the body
        elif isinstance(loop, ast.For):
            for value in [value for word in loop.words for value in expansion.fields(shell, word)]:
                shell.variables.set(loop.name, value)
                yield
        else:
            expansion.calculate(shell, loop.start)
            endless = (ast.literal(loop.condition) or "x" * bool(loop.condition)).strip() == ""
            while endless or expansion.calculate(shell, loop.condition):
                yield
                expansion.calculate(shell, loop.step)

    def _simple(self, shell: Shell, command: ast.Simple) -> int:
        shell.line, shell.captured = command.line, None
        open_files = dict(shell.fs.descriptors)
        words: list[str | ast.Assignment] = []
        for word in command.words:
            words += [word] if isinstance(word, ast.Assignment) else self._fields(shell, word)
        if not words:
            for assignment in command.assignments:
                self._assign(shell, assignment)
            return _redirected(shell, command.redirects, lambda: shell.captured or 0)

        def run() -> int:
            if any(redirect.fd == 0 for redirect in command.redirects):
                shell.own_input = shell.streams[0]
            if words[0] in DECLARATIONS:
                return declare(shell, words)
            argv = [word for word in words if isinstance(word, str)]
            if not command.assignments:
                return self.invoke(shell, argv)
            with exported_for_now(shell, command.assignments):
                return self.invoke(shell, argv)

        try:
            return _redirected(shell, command.redirects, run)
        finally:
            shell.fs.descriptors, shell.own_input = open_files, None

    # A subclass can step in at each word and each assignment.

    def _fields(self, shell: Shell, word: ast.Word) -> list[str]:
        return expansion.fields(shell, word)

    def _assign(self, shell: Shell, assignment: ast.Assignment) -> None:
        assign(shell, assignment)

    def invoke(self, shell: Shell, argv: list[str], functions: bool = True) -> int:
        name = argv[0]
        if name in shell.aliases and shell.script is None:
            return programs.delegate(shell, argv)
        if functions and name in shell.functions:
            return self._call(shell, argv)
        if name in BUILTINS:
            return BUILTINS[name](shell, argv)
        return programs.launch(shell, argv)

    def _call(self, shell: Shell, argv: list[str]) -> int:
        arguments, loops = shell.arguments, shell.loops
        shell.arguments, shell.loops = argv[1:], 0
        shell.variables.push()
        try:
            with shell.deeper():
                return self._run(shell.functions[argv[0]], shell)
        except Return as jump:
            return jump.value
        finally:
            shell.variables.pop()
            shell.arguments, shell.loops = arguments, loops


def _redirected(shell: Shell, opened: list[ast.Redirect], run: Callable[[], int]) -> int:
    if not opened:
        return run()
    streams = shell.streams
    try:
        return run() if redirects.apply(shell, opened) else 1
    finally:
        shell.streams = streams


def _chosen_arm(shell: Shell, case: ast.Case) -> ast.Block:
    subject = expansion.string(shell, case.subject)
    for patterns, body in case.arms:
        if any(globs.matches(expansion.pattern(shell, p), subject, shell.budget) for p in patterns):
            return body
    return []


def _lines_wanted(reader: ast.Command | None) -> int | None:
    """If the next stage is `head`, an endless writer must be stopped, as SIGPIPE would."""
    if not isinstance(reader, ast.Simple):
        return None
    text = " ".join(ast.literal(word) or "?" for word in reader.words)
    found = re.fullmatch(r"head(?: -(?:[nc] ?)?(\d{1,9}))?", text)
    return int(found[1] or 10) + _PIPE_SLACK if found else None
