// One world's branches. Each is an episode on the server; the browser keeps only the list of them.

import * as api from "./api.js";

const KEPT = ["id", "number", "origin", "notes", "about", "isClosed"];

export class Branches {
  current = null;
  history = [];
  /** How many of the kept branches the server no longer has. */
  lost = 0;
  #all = [];
  #prefix;

  constructor(world) {
    this.world = world;
    this.#prefix = `nextstate ${JSON.stringify(world.name)} `;
  }

  get open() {
    return this.#all.filter(({ isClosed }) => !isClosed);
  }

  get closed() {
    return this.#all.filter(({ isClosed }) => isClosed);
  }

  /** The instruction and the faults that are in force in the current branch. */
  get settings() {
    const { instruction, faults } = this.world;
    return Object.assign({ instruction, faults }, ...this.current.notes.map(({ settings }) => settings));
  }

  // A key for each branch, so that two tabs of the browser do not overwrite each other's.
  #stored() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
    return keys.map((key) => JSON.parse(localStorage[key])).sort((a, b) => a.number - b.number);
  }

  #store(branch) {
    const kept = Object.fromEntries(KEPT.map((key) => [key, branch[key]]));
    localStorage[this.#prefix + branch.number] = JSON.stringify(kept);
  }

  #forget(branch) {
    localStorage.removeItem(this.#prefix + branch.number);
    this.#all = this.#all.filter((other) => other !== branch);
  }

  /** Bring back the branches of an earlier visit, or else start one. */
  async restore() {
    this.#all = this.#stored().map((branch) => ({ ...branch, turns: [] }));
    this.lost = 0;
    for (const branch of this.open) {
      await this.refresh(branch).catch((error) => {
        if (![404, 409].includes(error.status)) throw error;
        // Another server may have this address for now, so the branch is closed and not forgotten.
        this.#store(Object.assign(branch, { isClosed: true }));
        this.lost++;
      });
    }
    const last = Number(localStorage[`current ${this.#prefix}`]);
    const shown = this.open.find(({ number }) => number === last) ?? this.open.at(-1);
    if (shown) this.select(shown);
    else await this.start();
    this.history.push(...this.current.turns.map(({ action }) => action));
  }

  select(branch) {
    this.current = branch;
    localStorage[`current ${this.#prefix}`] = branch.number;
  }

  /** Fetch what the server has of a branch beyond the turns that are known in full. */
  async refresh(branch) {
    const known = branch.turns.filter(({ changes }) => changes);
    const { turns, ...rest } = await api.turns(branch.id, known.length);
    Object.assign(branch, rest, { turns: [...known, ...turns] });
  }

  async #add(branch) {
    const number = 1 + Math.max(0, ...this.#stored().map(({ number }) => number));
    const added = { notes: [], turns: [], ...branch, number, isClosed: false };
    this.#store(added);
    await this.refresh(added);
    this.#all.push(added);
    this.select(added);
  }

  async start() {
    await this.#add({ id: (await api.start(this.world.name)).id });
  }

  /** Go on from a line of a trajectory file. */
  async resume(line, about) {
    await this.#add({ id: (await api.resume(this.world.name, line)).id, about });
  }

  /** Make a new branch that has the first `count` turns of another, and the settings of then. */
  async fork(from, count) {
    const { id } = await api.fork(from.id, { turns: count });
    const notes = from.notes.filter(({ after }) => after <= count);
    const origin = { number: from.number, count };
    await this.#add({ id, origin, notes, about: from.about, turns: from.turns.slice(0, count) });
  }

  /** Change the instruction or the faults from now on. The branch moves to a fork of its episode. */
  async change(settings, text) {
    const branch = this.current;
    const old = branch.id;
    branch.id = (await api.fork(old, settings)).id;
    branch.notes.push({ after: branch.turns.length, text, settings });
    this.#store(branch);
    await api.discard(old);
    await this.refresh(branch);
  }

  async step(branch, action, onDraft, signal) {
    const count = branch.turns.length;
    let failure = null;
    try {
      const result = await api.step(branch.id, action, onDraft, signal);
      branch.turns.push({ action, ...result });
    } catch (error) {
      failure = error;
    }
    // A step can be taken just as its reply is stopped or lost, so the server has the last word.
    // If it cannot be asked now, a step that was answered still stands.
    await this.refresh(branch).catch(() => {});
    if (failure && (failure.status || branch.turns.length === count)) throw failure;
  }

  close(branch) {
    this.#store(Object.assign(branch, { isClosed: true }));
    if (this.current === branch) this.select(this.open.at(-1));
  }

  async reopen(branch) {
    await this.refresh(branch);
    this.#store(Object.assign(branch, { isClosed: false }));
    this.select(branch);
  }

  async remove(branch) {
    await api.discard(branch.id);
    this.#forget(branch);
  }
}
