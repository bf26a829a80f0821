// Choosing one run from a trajectory file, such as the one that `eval agent` writes.

import { byId, option } from "./dom.js";

const { run: chooser } = byId("choice").elements;
let runs = [];

function parse(line, number, name) {
  let run = null;
  try {
    run = JSON.parse(line);
  } catch {
    // said below
  }
  if (!Array.isArray(run?.turns) || typeof run.domain !== "string") {
    const advice = name === "attempts.jsonl" ? " Open the trajectories.jsonl beside it." : " nextstate import makes one from logs.";
    throw new Error(`Line ${number} of ${name} is not a trajectory.${advice}`);
  }
  const { goal = run.context?.task, reward, answer } = run.meta ?? {};
  const hasFailed = reward < 1;
  const outcome = reward === undefined ? "" : hasFailed ? "failed" : "solved";
  const faults = [...new Set(run.turns.map((turn) => turn?.meta?.fault).filter(Boolean))].join(", ");
  const label = [outcome, run.group ?? run.id, faults, `${run.turns.length} turns`].filter(Boolean).join(" · ");
  return { line, domain: run.domain, hasFailed, label, about: { goal, outcome, answer, file: name } };
}

/** Gives the file's only run. With several it asks which, with failed attempts first. */
export async function read(file) {
  const lines = (await file.text()).split("\n");
  runs = lines.flatMap((line, index) => (line.trim() ? [parse(line, index + 1, file.name)] : []));
  if (!runs.length) throw new Error(`${file.name} is empty.`);
  if (runs.length === 1) return runs[0];
  runs.sort((a, b) => b.hasFailed - a.hasFailed);
  chooser.replaceChildren(...runs.map(({ label }, index) => option(index, label)));
  byId("opener").showModal();
}

export const chosen = () => runs[chooser.value];
