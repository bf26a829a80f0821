"""`nextstate eval infer`, `judge`, `score` and `rows`, with the published script's flags."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextstate.cli.progress import progress
from nextstate.cli.tables import print_json, print_table
from nextstate.core.errors import InputError
from nextstate.core.figures import figure

if TYPE_CHECKING:
    from nextstate.eval.benchmark import Outcome
    from nextstate.models.base import Model
    from nextstate.models.config import ModelConfig

OutputDir = Annotated[Path, typer.Option("--output-dir", "--out", help="Where the results go.")]
MaxTokens = Annotated[int | None, typer.Option(help="[default: 32768 from a server]")]
Temperature = Annotated[float, typer.Option(help="Sampling temperature.")]
Concurrency = Annotated[int, typer.Option(help="Requests at once.")]
Timeout = Annotated[float, typer.Option(help="Seconds to wait for a reply.")]
Retries = Annotated[int, typer.Option(help="Further tries after a failed request.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
_KEY_HELP = "Better set NEXTSTATE_API_KEY: other users can read a command line."


def infer(
    data_dir: Annotated[
        str, typer.Option(help="A folder of *_test.jsonl, or a hub data set's id.")
    ],
    model_name: Annotated[str | None, typer.Option("--model-name", "--model")] = None,
    model_base_url: Annotated[str | None, typer.Option("--model-base-url", "--base-url")] = None,
    model_api_key: Annotated[str | None, typer.Option(help=_KEY_HELP)] = None,
    output_dir: OutputDir = Path("results"),
    max_tokens: MaxTokens = None,
    temperature: Temperature = 0.6,
    concurrency: Concurrency = 64,
    timeout: Timeout = 600,
    retries: Retries = 3,
) -> None:
    """Have a world model predict AgentWorldBench's rows, into predictions.jsonl. Resumes."""
    from nextstate.eval import benchmark, rows

    files = rows.data_files(data_dir)
    reach = {"concurrency": concurrency, "timeout": timeout, "retries": retries}
    sampling = {"max_tokens": max_tokens, "temperature": temperature}
    model, config = _connect(model_name, model_base_url, model_api_key, sampling | reach)
    try:
        outcome = benchmark.infer(files, output_dir, model, config, partial(progress, "Predicting"))
    finally:
        model.close()
    print(outcome.path)
    _conclude(outcome)


def judge(
    predictions: Annotated[Path, typer.Option(help="The output of `eval infer`.")],
    judge_model: Annotated[
        str, typer.Option(help="The judge's name on its server, or a local model.")
    ],
    judge_base_url: Annotated[str | None, typer.Option()] = None,
    judge_api_key: Annotated[str | None, typer.Option(help=_KEY_HELP)] = None,
    output_dir: OutputDir = Path("results"),
    max_tokens: MaxTokens = None,
    temperature: Temperature = 0.6,
    max_retries: Annotated[int, typer.Option(min=1, help="Tries for a usable verdict.")] = 3,
    rubrics: Annotated[
        Path | None, typer.Option(help="A folder of <domain>/judge_system_prompt.txt.")
    ] = None,
    concurrency: Concurrency = 64,
    timeout: Timeout = 600,
    retries: Retries = 3,
) -> None:
    """Have a judge score predictions on five dimensions, into judged.jsonl. Resumes."""
    from nextstate.eval import benchmark
    from nextstate.eval.rubrics import Rubrics

    if predictions.resolve() == (output_dir / "judged.jsonl").resolve():
        raise InputError(f"{predictions} would be its own output. Use another --output-dir.")
    key = judge_api_key or os.environ.get("NEXTSTATE_API_KEY") or os.environ.get("OPENAI_API_KEY")
    reach = {"concurrency": concurrency, "timeout": timeout, "retries": retries}
    sampling = {"max_tokens": max_tokens, "temperature": temperature}
    model, config = _connect(judge_model, judge_base_url, key, sampling | reach)
    bar = partial(progress, "Judging")
    try:
        outcome = benchmark.judge_predictions(
            predictions, output_dir, model, config, Rubrics(rubrics), max_retries, bar
        )
    finally:
        model.close()
    score(outcome.path)
    _conclude(outcome)


def score(
    predictions: Annotated[Path, typer.Option(help="The output of `eval judge`.")],
    json: Json = False,
) -> None:
    """Show AgentWorldBench's scores, from 0 to 100, with 95% intervals."""
    from nextstate.eval import scores
    from nextstate.eval.rubrics import DIMENSIONS

    result = scores.score(scores.read_judged(predictions))
    if json:
        print_json(result)
        return
    table: list[list[Any]] = [["domain", "score", *DIMENSIONS, "rows", "failed"]]
    for name, row in result["domains"].items():
        scored = [
            figure(row["total_score"], row["interval"]),
            *(figure(row[d]) for d in DIMENSIONS),
        ]
        table.append([name, *scored, row["rows"], row["failed"]])
    print_table(table)
    table = [["", "score", f"with {result['failed']} failed rows as the worst"]]
    labels = {"overall": "Overall (the paper's)", "overall_weighted": "Weighted (the script's)"}
    for key, label in labels.items():
        worst = figure(result[f"{key}_failures_as_worst"])
        table.append([label, figure(result[key], result[f"{key}_interval"]), worst])
    print_table(table)
    print(
        f"Judge: {result['judge'] or 'not recorded'}. Rubric: {result['rubric'] or 'not recorded'}."
    )


def rows(
    data: Annotated[Path, typer.Argument(help="A trajectory file.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for <domain>_test.jsonl.")],
) -> None:
    """Write trajectories as AgentWorldBench rows, five turns of each."""
    from nextstate.eval.rows import write_rows

    for path, count in write_rows(data, out).items():
        print(f"{path}: {count:,} rows")


def _connect(
    name: str | None, base_url: str | None, key: str | None, settings: dict[str, Any]
) -> "tuple[Model, ModelConfig]":
    from nextstate.core.validation import validate
    from nextstate.models.config import ModelConfig
    from nextstate.models.connect import connect

    if base_url is not None and settings["max_tokens"] is None:
        settings["max_tokens"] = 32_768
    given = {"name": name, "base_url": base_url, "guided": False, **settings}
    config = validate(ModelConfig, given, "The model's settings")
    return connect(config, api_key=key), config


def _conclude(outcome: "Outcome") -> None:
    tokens = ", ".join(f"{count:,} {kind}" for kind, count in outcome.tokens.items())
    failed = outcome.unusable + len(outcome.outages)
    print(
        f"{outcome.rows:,} rows: {outcome.resumed:,} from before, {failed:,} failed. "
        f"Tokens: {tokens or 'not reported'}.",
        file=sys.stderr,
    )
    if outcome.outages:
        print(
            f"error: {len(outcome.outages):,} rows got no answer; run the same command to try "
            f"them again. {outcome.outages[0]}",
            file=sys.stderr,
        )
        raise typer.Exit(1)
