// Actions worth trying next, so that nobody faces an empty box.

const call = (name, given) => ({ name, arguments: given });

// The built-in worlds have no recordings to take examples from.
const TOURS = {
  terminal: ["printf 'pear\\nfig\\n' > fruit", "sort -o fruit fruit", "python3 --version", "rm -rf /app/*"],
  swe: [
    call("write_file", { path: "/app/hi.py", content: "print('hi')\n" }),
    call("bash", { command: "python3 hi.py" }),
    call("bash", { command: "sed -i 's/hi/bye/' hi.py" }),
  ],
  mcp: [
    call("get_order", { order_id: "A100" }),
    call("search_products", { query: "lamp" }),
    call("place_order", { product_id: "lamp-1", quantity: 0 }),
  ],
  search: [call("web_search", { query: "what causes tides" })],
};

export function suggest(world, branch) {
  if (branch.screen.length) return [];
  const taken = branch.turns.filter(({ source }) => source !== "fault");
  const tried = new Set(taken.map(({ action }) => JSON.stringify(action)));
  const isBuiltIn = world.name === world.domain && Object.hasOwn(TOURS, world.name);
  const isOffered = (action) => !action.name || world.tools.some(({ name }) => name === action.name);
  const actions = isBuiltIn ? TOURS[world.name] : world.examples;
  return actions.filter((action) => isOffered(action) && !tried.has(JSON.stringify(action)));
}
