format: 1
domain: mcp
description: A library's lending desk.
tools:
  - name: get_book
    description: Look a book up.
    inputSchema: {type: object, properties: {id: {type: string}}, required: [id]}
  - type: function
    function:
      name: lend
      description: Lend a book.
      parameters: {type: object, properties: {id: {type: string}}, required: [id]}
read_only: ["get_*"]
initial_state: Two books, both on the shelf.
initial_observation: Ready.
data: {books: {b1: {title: Tides}, b2: {title: Ferns}}}
instruction: Answer in JSON.
task: Borrow a book.
examples: [trajectories.jsonl]
faults:
  - {tool: lend, kind: timeout, nth: 1}
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct, temperature: 0, max_tokens: 64}
