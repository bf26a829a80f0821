// Joins the controls to the branches. Jobs run one at a time, in the order that they were asked for.

import * as api from "./api.js";
import { Branches } from "./branches.js";
import * as composer from "./composer.js";
import { button, byId, element, option, redraw, span } from "./dom.js";
import * as faults from "./faults.js";
import * as opener from "./opener.js";
import * as records from "./records.js";
import { legend } from "./sources.js";
import { suggest } from "./suggestions.js";
import { branchView, describe, pendingView } from "./turns.js";

const log = byId("log");
const { instruction } = byId("steer").elements;
const worlds = new Map();
let branches = null;
let queue = Promise.resolve();
let jobs = 0;
/** Actions that were sent while another was running. */
let waiting = [];

function say(...status) {
  if (byId("status").textContent !== status[0]) byId("status").replaceChildren(...status);
}

function showError({ message, status }) {
  const advice = status === 404 ? " Choose New episode to go on." : "";
  byId("error").replaceChildren(element("strong", {}, "That did not go through."), ` ${message}${advice}`);
  byId("error").hidden = false;
  byId("error").scrollIntoView({ block: "nearest" });
}

/** Do some work after any that is under way, then draw its outcome. It may give a status to show. */
function attempt(work) {
  byId("error").hidden = true;
  jobs++;
  byId("stage").classList.add("busy");
  queue = queue.then(async () => {
    let status = [];
    try {
      status = (await (branches ? work() : connect())) ?? [];
    } catch (error) {
      showError(error);
    }
    try {
      if (branches) await draw(status);
    } finally {
      byId("stage").classList.toggle("busy", --jobs > 0);
    }
  }).catch(showError);
}

function tab(branch) {
  const { number, origin } = branch;
  const select = button(`Branch ${number}`, () => attempt(() => show(branch)), {
    ariaCurrent: String(branch === branches.current),
  });
  if (origin) select.append(element("small", {}, ` from ${origin.number} at ${origin.count ? `turn ${origin.count}` : "the start"}`));
  const close = button("×", () => attempt(() => closeBranch(branch)), { className: "close", ariaLabel: `Close branch ${number}` });
  return span("tab", select, branches.open.length > 1 && close);
}

function closeBranch(branch) {
  if (branches.open.length < 2) return;
  branches.close(branch);
  show(branches.current);
  return [`Closed branch ${branch.number}.`, button("Undo", () => attempt(() => reopen(branch)))];
}

const reopen = (branch) => branches.reopen(branch).then(() => show(branch));

function closedItem(branch) {
  const name = `branch ${branch.number}`;
  const remove = () => confirm(`Delete ${name} for good?`) && attempt(() => branches.remove(branch));
  return element(
    "li",
    {},
    `Branch ${branch.number}`,
    button("Reopen", () => attempt(() => reopen(branch)), { ariaLabel: `Reopen ${name}` }),
    button("Delete", remove, { ariaLabel: `Delete ${name}` }),
  );
}

function suggestions() {
  const left = suggest(branches.world, branches.current);
  const chip = (action) => button(describe(action), () => send(action), { title: describe(action) });
  return left.length ? [span("", "Try"), ...left.map(chip)] : [];
}

async function draw(status) {
  const { world, current, open, closed } = branches;
  const [summary, list] = byId("closed").children;
  redraw(() => {
    byId("branches").replaceChildren(...open.map(tab));
    byId("closed").hidden = !closed.length;
    summary.textContent = `Closed branches (${closed.length})`;
    list.replaceChildren(...closed.map(closedItem));
    byId("suggestions").replaceChildren(...(current.ended ? [] : suggestions()));
    log.replaceChildren(...branchView(world, current, goBack, send));
    composer.offer(current.tools);
    faults.list(branches.settings.faults, removeFault);
    say(...(status.length || !current.ended ? status : ["The episode has ended. Go back to a turn, or start a new one."]));
  }, composer.firstInput);
  if (jobs === 1) byId("world").value = world.name;
  const screen = log.querySelector(".screen");
  log.scrollTop = !current.turns.length ? 0 : screen ? screen.offsetTop - log.offsetTop - 80 : log.scrollHeight;
  await records.show(current.id, current.turns.at(-1)?.records?.length);
}

function show(branch) {
  branches.select(branch);
  instruction.value = branches.settings.instruction;
}

async function openWorld(name) {
  const next = worlds.get(name);
  const isNew = !next.current;
  if (isNew) await next.restore();
  branches = next;
  history.replaceState(null, "", `#${new URLSearchParams({ world: name })}`);
  composer.open(next.world, next.history);
  faults.open(next.world);
  show(next.current);
  if (isNew && next.lost) {
    return [`This server does not have ${next.lost} of your branches. With --data FOLDER, it keeps them across restarts.`];
  }
}

function listWaiting() {
  byId("waiting").replaceChildren(...waiting.map(({ action }) => element("li", {}, describe(action))));
}

function send(action) {
  const job = { action };
  waiting.push(job);
  if (jobs) listWaiting();
  attempt(async () => {
    if (!waiting.includes(job)) return;
    waiting.shift();
    listWaiting();
    try {
      await step(action);
    } catch (error) {
      // What was typed after it counted on it, so that is not sent either.
      const unsent = waiting.splice(0).map((each) => describe(each.action));
      listWaiting();
      composer.giveBack(action);
      if (error.name === "AbortError" && !unsent.length) return;
      const rest = unsent.length ? `\nNot sent (↑ recalls them): ${unsent.join(", ")}` : "";
      throw Object.assign(new Error(error.message + rest), { status: error.status });
    }
  });
}

async function step(action) {
  const [view, showDraft] = pendingView(action);
  log.querySelector(".invitation")?.remove();
  log.append(view);
  log.scrollTop = log.scrollHeight;
  say("Waiting for the world. A model's first answer is slow, while it is fetched and loaded.");
  const onDraft = (draft) => {
    const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
    say(draft.reasoning && !draft.draft ? "The model is reasoning…" : "The model is writing…");
    showDraft(draft);
    if (isFollowing) log.scrollTop = log.scrollHeight;
  };
  const [stop, stopper] = [byId("stop"), new AbortController()];
  Object.assign(stop, { hidden: false, onclick: () => stopper.abort() });
  try {
    await branches.step(branches.current, action, onDraft, stopper.signal);
  } catch (error) {
    throw stopper.signal.aborted ? new DOMException("It was stopped.", "AbortError") : error;
  } finally {
    if (document.activeElement === stop) composer.firstInput().focus();
    stop.hidden = true;
  }
}

function goBack(count) {
  const from = branches.current;
  attempt(async () => {
    await branches.fork(from, count);
    show(branches.current);
    composer.write(from.turns[count].action);
    composer.firstInput().focus();
  });
}

const removeFault = (fault) =>
  attempt(() => {
    const rest = branches.settings.faults.filter((other) => other !== fault);
    return branches.change({ faults: rest }, `Fault removed: ${faults.describe(fault)}`);
  });

async function addFault(fault) {
  const others = branches.settings.faults.filter((other) => JSON.stringify(other) !== JSON.stringify(fault));
  // The server counts a fault's strikes for as long as it stays, so one that is added again goes first.
  if (others.length < branches.settings.faults.length) await branches.change({ faults: others });
  await branches.change({ faults: [...others, fault] }, `Fault added: ${faults.describe(fault)}`);
}

const steer = (text) => branches.change({ instruction: text }, text ? `Instruction: ${text}` : "Instruction removed");

async function download() {
  const line = `${(await api.trajectory(branches.current.id)).trim()}\n`;
  const href = URL.createObjectURL(new Blob([line], { type: "application/jsonl" }));
  element("a", { href, download: `${branches.world.name}-branch-${branches.current.number}.jsonl` }).click();
  URL.revokeObjectURL(href);
}

async function openRun({ line, domain, about }) {
  const fitting = [branches, ...worlds.values()].find(({ world }) => world.domain === domain);
  if (!fitting) throw new Error(`That run is of the ${domain} domain, and no such world is served.`);
  await openWorld(fitting.world.name);
  await branches.resume(line, about);
  show(branches.current);
}

async function connect() {
  const served = await api.worlds();
  for (const world of served.worlds) worlds.set(world.name, new Branches(world));
  byId("world").replaceChildren(...served.worlds.map(({ name }) => option(name)));
  faults.offer(served.fault_kinds);
  const asked = new URLSearchParams(location.hash.slice(1)).get("world");
  const status = await openWorld([asked, "terminal", served.worlds[0].name].find((name) => worlds.has(name)));
  composer.firstInput().focus();
  return status;
}

/** `given` is read at once, since the job may have to wait. */
function on(id, type, work, given = () => null) {
  byId(id).addEventListener(type, (event) => {
    event.preventDefault();
    const value = given();
    attempt(() => work(value));
  });
}

on("world", "change", openWorld, () => byId("world").value);
on("fault", "submit", addFault, faults.read);
on("steer", "submit", steer, () => instruction.value.trim());
on("fork", "click", () => branches.fork(branches.current, branches.current.turns.length));
on("restart", "click", () => branches.start().then(() => show(branches.current)));
on("download", "click", download);
on("file", "change", (file) => opener.read(file).then((run) => run && openRun(run)), () => byId("file").files[0]);
byId("open").onclick = () => Object.assign(byId("file"), { value: "" }).click();
byId("choice").onsubmit = ({ submitter }) => {
  if (submitter.value === "open") attempt(() => openRun(opener.chosen()));
};
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const action = composer.take();
  if (action !== null) send(action);
};
byId("skip").onclick = (event) => {
  event.preventDefault();
  composer.firstInput().focus();
};
byId("legend").append(...legend());
attempt(connect);
