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

// What can be acted on in a screen's text, and how.
const CONTROLS = {
  web: [
    /\[(\w+)\] (textbox|searchbox|button|link|checkbox)\b/g,
    ([, id, role]) => (["textbox", "searchbox"].includes(role) ? `fill('${id}', 'hello')` : `click('${id}')`),
  ],
  android: [/<(button|checkbox) id=(\d+)/g, ([, role, id]) => `touch <${role} id=${id}>`],
  os: [
    /(?:menu|button)\b.* (\(\d+, \d+\))|focused/g,
    ([, place]) => (place ? `pyautogui.click${place}` : "pyautogui.write('hello')"),
  ],
};

export function suggest(world, branch) {
  if (Object.hasOwn(CONTROLS, world.domain)) {
    const [pattern, action] = CONTROLS[world.domain];
    const screen = branch.turns.at(-1)?.result.observation ?? branch.initial;
    const found = [...new Set([...screen.matchAll(pattern)].map(action))];
    if (found.length) return found.slice(0, 5);
  }
  const taken = branch.turns.filter(({ result }) => result.source !== "fault");
  const tried = new Set(taken.map(({ action }) => JSON.stringify(action)));
  const isBuiltIn = world.name === world.domain && Object.hasOwn(TOURS, world.name);
  const isOffered = (action) => !action.name || world.tools.some(({ name }) => name === action.name);
  const actions = isBuiltIn ? TOURS[world.name] : world.examples;
  return actions.filter((action) => isOffered(action) && !tried.has(JSON.stringify(action)));
}
