"""Write the shop's database, and a log of a scripted agent's chats as OpenAI messages.

Usage: python make_log.py [FOLDER]. The files beside this script are its output.
"""

import json
import random
import sys
from pathlib import Path

from backend import Shop

CHATS = 48
POLICY = "You are a shop's support agent. Look before you change anything, and check afterwards."
PRICES = {"lamp": 24.5, "kettle": 39.0, "mug": 8.25, "rug": 120.0, "clock": 17.75}
STATUSES = ["pending", "pending", "shipped", "delivered"]


def database(rng):
    customers = {
        f"C{n}": {
            "customer_id": f"C{n}",
            "email": f"c{n}@example.com",
            "tier": rng.choice(["basic", "plus"]),
        }
        for n in range(101, 121)
    }
    orders = {}
    for n in range(1001, 1061):
        item = rng.choice(list(PRICES))
        orders[f"A{n}"] = {
            "order_id": f"A{n}",
            "customer_id": rng.choice(list(customers)),
            "item": item,
            "total": PRICES[item],
            "status": rng.choice(STATUSES),
        }
    return {"customers": customers, "orders": orders}


def task(number, data, rng):
    """What a customer asks for, and the calls that the agent makes."""
    # No chat cancels the first ten orders, so the demo can cancel one that the log never did.
    order = rng.choice(list(data["orders"].values())[10:])
    of_order, of_customer = {"order_id": order["order_id"]}, {"customer_id": order["customer_id"]}
    if number % 4 < 2:
        search = of_customer | rng.choice([{}, {"status": rng.choice(STATUSES)}])
        return f"Cancel order {order['order_id']}.", [
            ("get_customer", of_customer),
            ("search_orders", search),
            ("cancel_order", of_order),
            ("get_order", of_order),
        ]
    if number % 4 == 2:
        email = f"new{number}@example.com"
        return f"I am {order['customer_id']}. My email is now {email}.", [
            ("get_customer", of_customer),
            ("update_email", of_customer | {"email": email}),
            ("get_customer", of_customer),
        ]
    wrong_order, wrong_customer = f"A{rng.randrange(2000, 9000)}", f"C{rng.randrange(200, 900)}"
    return f"I am {wrong_customer}, I think. Cancel {wrong_order}.", [
        ("get_customer", {"customer_id": wrong_customer}),
        ("get_order", {"order_id": wrong_order}),
        ("cancel_order", {"order_id": wrong_order}),
        ("get_order", of_order),
    ]


def chat(number, data, rng):
    shop, (request, calls) = Shop(data), task(number, data, rng)
    messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": request}]
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{index}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": shop.call(name, arguments)},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": "Anything else?"}]}


def main(folder):
    rng = random.Random(0)
    data = database(rng)
    (folder / "data.json").write_text(json.dumps(data, indent=1) + "\n")
    lines = (json.dumps(chat(number, data, rng)) + "\n" for number in range(CHATS))
    (folder / "log.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(
        Path(sys.argv[1])
        if sys.argv[1:]
        else Path(__file__).parents[2] / "src/nextstate/samples/shop"
    )
