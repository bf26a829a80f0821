"""`nextstate eval infer`, `judge`, `score` and `rows`, with the published script's flags."""

import os
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextstate.cli.options import Force, Json, Out
from nextstate.cli.progress import progress, say
from nextstate.cli.tables import print_json, print_table
from nextstate.core.errors import InputError, ModelError
from nextstate.core.figures import figure

if TYPE_CHECKING:
    from nextstate.eval.benchmark import JobSummary
    from nextstate.models.base import Model
    from nextstate.models.config import ModelConfig

OutputDir = Annotated[
    Path, typer.Option("--output-dir", "--out", "-o", help="The folder for the results.")
]
_URL = "An OpenAI-compatible server. Repeatable."
_KEY = "Better set NEXTSTATE_API_KEY: other users can read a command line."
_TUNING = {
    "max-tokens": "The longest reply, reasoning included. [default: 32768 from a server]",
    "temperature": "Sampling temperature.",
    "concurrency": "Requests to a server at once.",
    "timeout": "Seconds to wait for a reply.",
    "retries": "Further tries after a failed request.",
}


def _tuning(flag: str, role: str | None = None) -> Any:
    """A judge's flag also takes the name that it has in every other command."""
    names = [f"--{flag}"] if role is None else [f"--{flag}", f"--{role}-{flag}"]
    return typer.Option(*names, help=_TUNING[flag])


def infer(
    data_dir: Annotated[
        str, typer.Option(help="A folder of *_test.jsonl, or a hub data set's id.")
    ],
    model_name: Annotated[
        str | None,
        typer.Option("--model-name", "--model", help="The name on its server, or a local model."),
    ] = None,
    model_base_url: Annotated[
        list[str] | None, typer.Option("--model-base-url", "--base-url", help=_URL)
    ] = None,
    model_api_key: Annotated[str | None, typer.Option(help=_KEY)] = None,
    output_dir: OutputDir = Path("results"),
    max_tokens: Annotated[int | None, _tuning("max-tokens")] = None,
    temperature: Annotated[float, _tuning("temperature")] = 0.6,
    concurrency: Annotated[int, _tuning("concurrency")] = 64,
    timeout: Annotated[float, _tuning("timeout")] = 600,
    retries: Annotated[int, _tuning("retries")] = 3,
    whole: Annotated[
        bool, typer.Option("--whole", help="Answer from exact sources where they can.")
    ] = False,
    world: Annotated[
        list[str] | None, typer.Option(help="With --whole, a domain's world file. Repeatable.")
    ] = None,
    force: Force = False,
) -> None:
    """Predict AgentWorldBench's rows, into predictions.jsonl. Resumes."""
    from nextstate.eval import benchmark, rows
    from nextstate.eval.simulators import Simulators

    if world and not whole:
        raise InputError("--world goes with --whole.")
    files = rows.data_files(data_dir)
    reach = {"concurrency": concurrency, "timeout": timeout, "retries": retries}
    sampling = {"max_tokens": max_tokens, "temperature": temperature}
    model, config = _connect(model_name, model_base_url, model_api_key, sampling | reach)
    bar = partial(progress, "Predicting")
    if whole and model_api_key:
        os.environ["NEXTSTATE_API_KEY"] = model_api_key
    options = config.model_dump(exclude_unset=True, exclude={"guided"})
    worlds = Simulators(files[0], world or (), model=options) if whole else None
    if whole and not model_base_url:  # an embedded model reads one prompt at a time
        config = config.model_copy(update={"concurrency": min(concurrency, config.slots)})
    with closing(model), closing(worlds or model) as answerer:
        outcome = benchmark.infer(files, output_dir, answerer, config, bar, force)
    print(outcome.path)
    _conclude(outcome)


def judge(
    predictions: Annotated[Path, typer.Option(help="The output of `eval infer`.")],
    judge_model: Annotated[
        str, typer.Option(help="The judge's name on its server, or a local model.")
    ],
    judge_base_url: Annotated[list[str] | None, typer.Option(help=_URL)] = None,
    judge_api_key: Annotated[str | None, typer.Option(help=_KEY)] = None,
    output_dir: OutputDir = Path("results"),
    max_tokens: Annotated[int | None, _tuning("max-tokens", "judge")] = None,
    temperature: Annotated[float, _tuning("temperature", "judge")] = 0.6,
    max_retries: Annotated[int, typer.Option(min=1, help="Tries for a usable verdict.")] = 3,
    rubrics: Annotated[
        Path | None, typer.Option(help="A folder of <domain>/judge_system_prompt.txt.")
    ] = None,
    concurrency: Annotated[int, _tuning("concurrency", "judge")] = 64,
    timeout: Annotated[float, _tuning("timeout", "judge")] = 600,
    retries: Annotated[int, _tuning("retries", "judge")] = 3,
    force: Force = False,
) -> None:
    """Have a judge score predictions, into judged.jsonl. Resumes."""
    from nextstate.eval import benchmark
    from nextstate.eval.rubrics import Rubrics

    if predictions.resolve() == (output_dir / "judged.jsonl").resolve():
        raise InputError(f"{predictions} would be its own output. Use another --output-dir.")
    key = judge_api_key or os.environ.get("NEXTSTATE_API_KEY") or os.environ.get("OPENAI_API_KEY")
    reach = {"concurrency": concurrency, "timeout": timeout, "retries": retries}
    sampling = {"max_tokens": max_tokens, "temperature": temperature}
    model, config = _connect(judge_model, judge_base_url, key, sampling | reach)
    bar = partial(progress, "Judging")
    with closing(model):
        outcome = benchmark.judge_predictions(
            predictions, output_dir, model, config, Rubrics(rubrics), max_retries, bar, force
        )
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
    out: Out,
    force: Force = False,
) -> None:
    """Write trajectories as AgentWorldBench rows. Five turns of each go to <domain>_test.jsonl."""
    from nextstate.eval.rows import write_rows

    for path, count in write_rows(data, out, force).items():
        print(f"{path}: {count:,} rows")


def _connect(
    name: str | None, urls: list[str] | None, key: str | None, settings: dict[str, Any]
) -> "tuple[Model, ModelConfig]":
    from nextstate.core.validation import validate
    from nextstate.models.config import ModelConfig
    from nextstate.models.connect import connect

    if urls and settings["max_tokens"] is None:
        settings["max_tokens"] = 32_768
    given = {"name": name, "base_url": urls or None, "guided": False, **settings}
    config = validate(ModelConfig, given, "The model's settings")
    return connect(config, api_key=key), config


def _conclude(outcome: "JobSummary") -> None:
    tokens = ", ".join(f"{count:,} {kind}" for kind, count in (+outcome.tokens).items())
    failed = outcome.unusable + len(outcome.outages)
    say(
        f"{outcome.rows:,} rows: {outcome.resumed:,} from before, {failed:,} failed. "
        f"Tokens: {tokens or 'not reported'}."
    )
    if outcome.outages:
        raise ModelError(
            f"{len(outcome.outages):,} rows got no answer; run the same command to try "
            f"them again. {outcome.outages[0]}"
        )
