// The server's HTTP API. Every failure is thrown as an Error with a message fit to show.

// Without any password that the page's address holds, since fetch refuses such a URL.
const BASE = new URL("v1/", location.origin + location.pathname);

async function request(method, path, body, signal) {
  const options = { method, headers: { "Content-Type": "application/json" }, body, signal };
  if (typeof body === "object") options.body = JSON.stringify(body);
  const reply = await fetch(BASE + path, options).catch(() => {
    throw new Error("The server cannot be reached. Is nextstate serve still running?");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => null);
  const message = problem?.error?.message ?? `The server answered ${reply.status}.`;
  throw Object.assign(new Error(message), { status: reply.status });
}

const json = async (...given) => (await request(...given)).json();

async function* lines(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    yield* whole.filter(Boolean);
  }
}

export async function step(id, action, onDraft, signal) {
  for await (const line of lines(await request("POST", `episodes/${id}/stream`, { action }, signal))) {
    const event = JSON.parse(line);
    if (event.error) throw new Error(event.error.message);
    if ("observation" in event) return event;
    onDraft(event);
  }
  throw new Error("The connection was lost before the observation was complete.");
}

export const worlds = () => json("GET", "worlds");
export const start = (world) => json("POST", "episodes", { world });
// The line is sent as it is, since parsing it here would round its large numbers.
export const resume = (world, line) => json("POST", "episodes", `{"world": ${JSON.stringify(world)}, "trajectory": ${line}}`);
export const fork = (id, changes) => json("POST", `episodes/${id}/fork`, changes);
export const turns = (id, after) => json("GET", `episodes/${id}/turns?after=${after}`);
export const records = (id, query) => json("GET", `episodes/${id}/records?${new URLSearchParams(query)}`);
export const trajectory = async (id) => (await request("GET", `episodes/${id}`)).text();

/** An episode that cannot be deleted now does no harm, so a failure is not worth showing. */
export const discard = (id) => request("DELETE", `episodes/${id}`).catch(() => {});
